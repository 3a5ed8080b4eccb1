import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";

const { PORT, FIXED_PORT, HEALTH = "200", START_AFTER, NAME = "", HOME } = process.env;
const version = readFileSync("version", "utf8") + NAME;

async function fileAppears(name) {
  while (!existsSync(`${HOME}/${name}`)) await setTimeout(10);
}

const server = createServer(async (request, response) => {
  if (request.url === "/health") {
    response.statusCode = existsSync(`${HOME}/ill`) ? 500 : Number(HEALTH);
  } else if (request.url === "/crash") {
    process.exit(9);
  } else if (request.url === "/slow") {
    response.setHeader("Content-Length", 6 + version.length);
    response.write("begun\n");
    await fileAppears("finish");
  } else if (request.url === "/digest") {
    const hash = createHash("sha256");
    for await (const chunk of request) hash.update(chunk);
    return response.end(`${hash.digest("hex")} ${request.rawHeaders.join("|")}`);
  }
  response.end(version);
});
server.on("upgrade", (_, socket) => {
  socket.write("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n");
  socket.pipe(socket);
});

console.log(`starting ${version}`);
if (START_AFTER) await fileAppears(START_AFTER);
server.listen(Number(FIXED_PORT ?? PORT));
