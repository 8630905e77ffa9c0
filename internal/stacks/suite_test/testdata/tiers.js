// Calls fdatasync through every kind of frame, and prints what V8 itself takes for each call's stack.
// It needs --allow-natives-syntax and --expose-gc.
const fs = require('fs');
const vm = require('vm');
const { Worker, isMainThread } = require('worker_threads');

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, calls) => calls
  .filter((c) => c.getFileName()?.startsWith('/') && !c.isAsync())
  .map((c) => `${c.getFunctionName() || '(anonymous)'} ${c.getFileName()}:${c.getLineNumber()}`).join(', ');

let armed = false;
let beforeCall = () => {};
function probe() {
  if (!armed) return 1;
  beforeCall();
  fs.fdatasyncSync(scratch), fs.writeSync(1, new Error().stack + '\n');
  return 1;
}
%NeverOptimizeFunction(probe);
const scratch = fs.openSync(process.argv[2], 'w');

function inner(n) {
  if (n % 2) {
    return probe() + 1;
  }
  return probe() + 2;
}
const arrow = (n) =>
  inner(n) + 1;
class Shape {
  constructor(n) {
    this.size = arrow(n);
  }
  get größe() {
    return inner(this.size) + 1;
  }
}
function outer(n) {
  let sum = arrow(n);
  [n].forEach(function each(v) {
    inner(v);
  });
  sum += new Shape(n)
    .größe;
  return sum;
}

function armedRun(run) {
  armed = true;
  run(0);
  run(1);
  armed = false;
}

// The bits of %GetOptimizationStatus.
const [maglev, turbofan, interpreted, baseline] = [1 << 5, 1 << 6, 1 << 7, 1 << 15];
const hasMaglev = %IsMaglevEnabled();
function expect(f, tier) {
  const status = %GetOptimizationStatus(f);
  if (!(status & tier)) throw `${f.name} has the status ${status.toString(2)}`;
}

function optimise(how, tier) {
  for (const f of [inner, arrow, outer, Shape]) %PrepareFunctionForOptimization(f);
  for (let n = 0; n < 20; n++) outer(n);
  how();
  outer(0);
  expect(outer, tier);
  armedRun(outer);
  // Code that is given up has other return addresses.
  beforeCall = () => %DeoptimizeFunction(outer);
  armedRun(outer);
  beforeCall = () => {};
}

function loop() {
  for (let i = 0; i < 20; i++) {
    if (i === 5) %OptimizeOsr();
    armed = i >= 18;
    if (i % 2) {
      inner(i);
    } else {
      arrow(i);
    }
  }
  armed = false;
}

function* generator() {
  yield probe();
}

async function later() {
  await null;
  armedRun(inner);
}

function main() {
  armedRun(outer);
  expect(outer, interpreted);
  for (const f of [inner, arrow, outer]) %CompileBaseline(f);
  expect(outer, baseline);
  armedRun(outer);
  if (hasMaglev) optimise(() => %OptimizeMaglevOnNextCall(outer), maglev);
  optimise(() => %OptimizeFunctionOnNextCall(outer), turbofan);
  %PrepareFunctionForOptimization(loop);
  loop();

  // Wide operands, variables in a hash table, other line ends and a source in pieces.
  const names = Array.from({ length: 300 }, (_, i) => 'v' + i);
  const source = `(function wide(probe) {\r\n${names.map((v) => `let ${v} = Math.abs(1);\u2028`).join('')}` +
    `probe();\r${names.map((v) => `${v}++;`).join('\n')}\nprobe();\nreturn () => ${names.join('+')} })`;
  const wide = vm.runInThisContext(source, { filename: '/made/up.js', lineOffset: 10 });
  armedRun(() => wide(probe));
  %CompileBaseline(wide);
  armedRun(() => wide(probe));

  armedRun(() => generator().next());
  armedRun(() => JSON.stringify({ toJSON: probe.bind(null) }));
  later();
  setTimeout(() => {
    gc();
    armedRun(outer);
    new Worker(__filename, { argv: process.argv.slice(2) }).on('exit', () => setTimeout(() => {}, 300));
  });
}

if (isMainThread) main(); else armedRun(outer);
