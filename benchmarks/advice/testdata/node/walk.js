// Walks a tree with a stat for each entry. The fix takes the type from the listing.
const fs = require('fs');

const fixed = process.argv.includes('fixed');
function walk(directory) {
  for (const entry of fs.readdirSync(directory, { withFileTypes: fixed })) {
    const path = `${directory}/${fixed ? entry.name : entry}`;
    if ((fixed ? entry : fs.statSync(path)).isDirectory()) walk(path); // blamed
  }
}
for (let i = 0; i < 4; i++) walk('tree');
