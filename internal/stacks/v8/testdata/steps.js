// Stops itself, then runs through its three functions in one tier. It needs --allow-natives-syntax.
function leaf(o, n) {
  return o.text.indexOf('b') + [n].length + Math.max(n, 1.5);
}
function middle(o, n) {
  const twice = n * 2;
  return leaf(o, twice, 'one argument too many') + 1; // line:middle
}
function top(n) {
  const o = { text: 'ab' + n };
  return middle(o, n) + 1; // line:top
}

const functions = [leaf, middle, top];
for (const f of functions) %PrepareFunctionForOptimization(f);
for (let n = 0; n < 5; n++) top(n);
for (const f of process.argv[2] === 'inlined' ? [top] : functions) {
  if (process.argv[2] === 'baseline') %CompileBaseline(f);
  if (process.argv[2] === 'maglev') %OptimizeMaglevOnNextCall(f);
  if (['turbofan', 'inlined'].includes(process.argv[2])) %OptimizeFunctionOnNextCall(f);
  top(1);
}
process._kill(process.pid, 10); top(2); process._kill(process.pid, 10); // line:main
