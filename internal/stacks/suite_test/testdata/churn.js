// Writes from new closures and from code that is thrown away, while the collector moves all that it can.
// It needs --expose-gc. Function fN is always on line N+1 of /made/N.js, and writes to /dev/null.
const fs = require('fs');
const vm = require('vm');

const fd = fs.openSync('/dev/null', 'w');
let garbage;
for (let n = 0; n < 100; n++) {
  // The last one gives a reader that has fallen behind the time to catch up.
  if (n === 99) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
  const make = vm.runInThisContext(`(fs, fd) => function f${n}() {${'\n'.repeat(n)}fs.writeSync(fd, 'x') }`, `/made/${n}.js`);
  for (let i = 0; i < 30; i++) {
    make(fs, fd)(); // line:caller
    garbage = Array.from({ length: 200 }, () => function decoy() {});
  }
  if (n % 10 === 0) gc();
}
setTimeout(() => garbage, 300);
