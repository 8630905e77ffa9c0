const fs = require('fs');

function greet() { // line:greet
  fs.writeSync(1, 'hello\n');
}

greet();
