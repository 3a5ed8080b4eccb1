// Stands before an MCP server, and refuses `initialize` as one of the 2026-07-28 revision may.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const [program, ...words] = process.argv.slice(2);
const server = spawn(program, words, { stdio: ["pipe", "inherit", "inherit"] });
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  const error = { code: -32601, message: "Method not found" };
  if (method === "initialize") console.log(JSON.stringify({ jsonrpc: "2.0", id, error }));
  else server.stdin.write(`${line}\n`);
}
server.stdin.end();
