// HTTP/2 with TLS on 8443 and without on 8081. It says back the key that it was sent.
const { appendFileSync, readFileSync } = require("node:fs");
const http2 = require("node:http2");

function answer(request, reply) {
  const key = request.headers["x-key"];
  appendFileSync("events", `HTTP/${request.httpVersion} ${request.url} ${key}\n`);
  if (request.url === "/last") request.stream.session.close();
  reply.setHeader("x-seen", key);
  reply.addTrailers({ "x-last": key });
  reply.write(key.slice(0, 5), () => reply.end(key.slice(5)));
}

const identity = { key: readFileSync("server.key"), cert: readFileSync("server.pem") };
http2.createSecureServer(identity, answer).listen(8443, () => {
  http2.createServer(answer).listen(8081, () => console.log("ready"));
});
