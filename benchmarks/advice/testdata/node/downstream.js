// Asks a downstream service for a few prices. The fix is a downstream that is quick.
const http = require('http');

function ask(left) {
  http.get({ host: '127.0.0.1', port: process.env.PEER }, (reply) => reply.resume().on('end', () => left && ask(left - 1))); // blamed
}
ask(7);
