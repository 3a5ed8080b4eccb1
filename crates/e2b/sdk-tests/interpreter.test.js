import "./server.js";

import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox, TimeoutError } from "@e2b/code-interpreter";

test("cells keep state, stream, fail and are interrupted", async () => {
  const sandbox = await Sandbox.create();
  const heard = [];
  await sandbox.runCode("x = 6; print('ü')", { onStdout: ({ line }) => heard.push(line) });
  assert.equal(heard.join(""), "ü\n");
  await assert.rejects(sandbox.runCode("while True: pass", { timeoutMs: 500 }), TimeoutError);
  assert.equal((await sandbox.runCode("x * 7")).text, "42");
  assert.equal((await sandbox.runCode("x / 0")).error.name, "ZeroDivisionError");
  const { results } = await sandbox.runCode("import matplotlib.pyplot as p; p.plot([1]); p.show()");
  assert.equal(atob(results[0].png).slice(1, 4), "PNG");
});

test("a context of JavaScript is made, listed, restarted and removed", async () => {
  const sandbox = await Sandbox.create();
  const context = await sandbox.createCodeContext({ language: "javascript" });
  assert.deepEqual(await sandbox.listCodeContexts(), [context]);
  assert.equal((await sandbox.runCode("const n = 6; n * 7", { context })).text, "42");
  await sandbox.restartCodeContext(context);
  assert.equal((await sandbox.runCode("n", { context })).error.name, "ReferenceError");
  await sandbox.removeCodeContext(context);
  assert.deepEqual(await sandbox.listCodeContexts(), []);
});
