import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Belljar } from "belljar";

import { KERNELS, refused } from "./support.js";

process.env.PATH = `${KERNELS}/bin:${process.env.PATH}`;
const belljar = new Belljar();
after(() => belljar.close());

test("leaving a stream interrupts its cell, and a context keeps its state until a restart", async () => {
  await using sandbox = await belljar.temporary();
  const { interpreter } = sandbox;
  const made = await interpreter.createContext();
  const context = made.id;
  const endless = "x = 42; import time; print(x, end='', flush=True); time.sleep(1000)";
  for await (const event of interpreter.stream(endless, { context })) {
    assert.deepEqual(event, { type: "stdout", text: "42" });
    break;
  }
  assert.equal((await interpreter.run("x", { context })).results[0]?.text, "42");

  const types = [];
  for await (const event of interpreter.stream(endless, { context })) {
    types.push(event.type);
    if (event.type === "stdout") await interpreter.interrupt(context);
  }
  assert.deepEqual(types, ["stdout", "exception", "ended"]);

  await interpreter.restart(context);
  assert.equal((await interpreter.run("x", { context })).error?.name, "NameError");
  assert.deepEqual(await interpreter.contexts(), [made]);
  await interpreter.remove(context);
  await refused(interpreter.run("x", { context }), "NOT_FOUND");
});
