// A server that never answers, or with a URL, a client of one.
const http = require("http");
const server = http.createServer(() => {}).listen(0, "127.0.0.1", () => {
  if (process.argv[2]) http.get(process.argv[2]);
  else console.log(`127.0.0.1:${server.address().port}`);
});
