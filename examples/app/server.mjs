// belljar app deploy hello examples/app --health /health -e GREETING=Hello -- node server.mjs
import { createServer } from "node:http";

const greeting = process.env.GREETING ?? "Hi";

const server = createServer((request, response) => {
  response.setHeader("Content-Type", "text/plain");
  if (request.url === "/health") {
    response.end("ok\n");
  } else {
    response.end(`${greeting} from release ${process.env.BELLJAR_RELEASE}\n`);
  }
});

// Belljar lets requests finish before it sends SIGTERM, so the server needs no handler for it.
server.listen(Number(process.env.PORT), "127.0.0.1", () => {
  console.log(`listening on port ${process.env.PORT}`);
});
