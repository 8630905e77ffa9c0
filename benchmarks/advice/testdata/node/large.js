// A server that holds 400 MB, and starts a child for each request. The fix has a small helper start them.
const { spawn } = require('child_process');

const helper = process.argv.includes('fixed') && spawn('sh');
const cache = Array.from({ length: 400 }, () => Buffer.alloc(1 << 20, 1));
require('http').createServer((request, reply) => {
  const answer = () => reply.end(String(cache.length));
  if (!helper) return spawn('/bin/true').on('exit', answer); // blamed
  helper.stdout.once('data', answer);
  helper.stdin.write('/bin/true; echo\n');
}).listen(process.env.PORT, '127.0.0.1');
