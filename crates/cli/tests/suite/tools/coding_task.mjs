// A whole coding task through the official client, which also holds each result to its tool's schema.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [command] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
const questions = [];
client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
  questions.push(params.message);
  return { action: "accept", content: {} };
});
const args = ["mcp", "--structured", "--sandbox", "dev", "--approve", "delete"];
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
await client.listTools();

async function call(name, args, options) {
  const result = await client.callTool({ name, arguments: args }, undefined, options);
  assert.equal(result.isError, false, result.content[0].text);
  return { text: result.content[0].text, ...result.structuredContent };
}

await call("mkdir", { path: "src" });
await call("write_file", { path: "src/calc.py", content: "def add(a, b):\n    return a - b\n" });
await call("write_file", { path: "check.py", content: "from src.calc import add\nassert add(2, 0) == 2\n" });
assert.equal((await call("list_files", {})).text, "check.py\nsrc/\nsrc/calc.py");
assert.equal((await call("grep", { pattern: "def add" })).text, "src/calc.py:1:def add(a, b):");
assert.equal((await call("file_stat", { path: "src" })).kind, "directory");

await call("edit_file", { path: "check.py", old_string: "0) == 2", new_string: "3) == 5" });
const failed = await call("execute_command", { command: "python3 -B check.py" });
assert.equal(failed.exit_code, 1);
assert.match(failed.text, /AssertionError\n\[exit code 1\]$/);
await call("apply_patch", {
  patch: "--- a/src/calc.py\n+++ b/src/calc.py\n@@ -2 +2 @@\n-    return a - b\n+    return a + b\n",
});
assert.match((await call("read_file", { path: "src/calc.py" })).content, /a \+ b/);
assert.equal((await call("execute_command", { command: "python3 -B check.py" })).exit_code, 0);

const serve = "python3 -u -m http.server --bind 127.0.0.1 0";
const { pid } = await call("execute_command", { command: serve, background: true });
let heard = "";
const waiting = new AbortController();
const onprogress = ({ message = "" }) => /port \d+ /.test((heard += message)) && waiting.abort();
await assert.rejects(call("get_process_output", { pid, wait: true }, { onprogress, signal: waiting.signal }));
const started = await call("get_process_output", { pid });
const { url } = await call("get_port_url", { port: Number(/port (\d+)/.exec(started.stdout)[1]) });
assert.match(await (await fetch(`${url}/src/calc.py`)).text(), /a \+ b/);
assert.match((await call("write_stdin", { pid, text: "\n" })).text, /\[running/);
const news = await call("get_process_output", { pid, offset: started.next_offset });
assert.match(news.text, /^127.* "GET \/src\/calc.py/);

assert.equal((await call("kill_process", { pid })).state, "cancelled");
assert.ok((await call("list_processes", {})).processes.every((row) => row.state !== "running"));
await call("delete", { path: "check.py" });
assert.deepEqual(questions, ['Allow delete?\npath: "check.py"']);
assert.equal((await client.callTool({ name: "read_file", arguments: { path: "check.py" } })).isError, true);
await client.close();
