// Serves a page from a sandbox that has no network, and fetches it from the host.

import { Belljar } from "belljar";

await using belljar = new Belljar();
await using sandbox = await belljar.temporary();

await sandbox.files.write("index.html", "<h1>Hello</h1>");
const server = await sandbox.processes.spawn("python3 -m http.server --bind 127.0.0.1 8000");
await server.wait({ for_port: 8000, timeout: "1m" });

const { url } = await sandbox.ports.publish(8000);
const page = await fetch(url);
console.log(await page.text()); // <h1>Hello</h1>
