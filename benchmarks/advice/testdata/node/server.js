// An HTTP server with one fault, which FAULT names, or with none.
const { exec, execSync } = require('child_process');
const fs = require('fs');
const os = require('os');

const fixed = process.argv.includes('fixed');
const page = fs.readFileSync('www/index.html');
const cpus = os.cpus().length;
let lines = [];
setInterval(() => lines.length && console.log(lines.splice(0).join('\n')), 100);

const handlers = {
  none(request, reply) {
    reply.end('ok');
  },
  exec(request, reply) {
    if (fixed) return exec('sleep 0.03', () => reply.end('ok'));
    execSync('sleep 0.03'); // blamed: exec
    reply.end('ok');
  },
  read(request, reply) {
    reply.end(fixed ? page : fs.readFileSync('www/index.html')); // blamed: read
  },
  log(request, reply) {
    for (const step of ['accepted', 'parsed', 'checked', 'answered']) {
      if (fixed) lines.push(`${step} ${request.url}`);
      else console.log(`${step} ${request.url}`); // blamed: log
    }
    reply.end('ok');
  },
  cpus(request, reply) {
    reply.end(String(fixed ? cpus : os.cpus().length)); // blamed: cpus
  },
};
require('http').createServer(handlers[process.env.FAULT]).listen(process.env.PORT, '127.0.0.1');
