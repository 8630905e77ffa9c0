const fs = require('fs');

function split(fd, calls) {
  for (let i = 0; i < calls; i++) {
    if (i % 10 < 3) {
      fs.writeSync(fd, 'x'); // line:thirty
    } else {
      fs.writeSync(fd, 'x'); // line:seventy
    }
  }
}

const wait = process.argv[3] === 'wait';
const input = Buffer.alloc(64);
if (wait) {
  fs.writeSync(1, 'ready\n');
  fs.readSync(0, input); // line:blocked
}
split(fs.openSync('/dev/null', 'w'), Number(process.argv[2]));
if (wait) {
  fs.writeSync(1, 'done\n');
  while (fs.readSync(0, input) > 0);
} else if (process.argv[3] !== 'abrupt') {
  setTimeout(() => {}, 300); // on eBPF the names are read afterwards, from a heap that must still be there
}
