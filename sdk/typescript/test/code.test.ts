import assert from "node:assert/strict";
import { once } from "node:events";
import { after, test } from "node:test";

import { Belljar } from "belljar";

import { refused } from "./support.js";

const belljar = new Belljar();
const sandbox = await belljar.temporary();
const { code } = sandbox;
after(() => belljar.close());

test("a program has the sandbox's tools, unless they are withheld", async () => {
  const program = `return (await external_execute_command({ command: "printf hi" })).stdout`;
  assert.deepEqual(await code.run(program), { success: true, result: "hi", logs: [], error: null });
  const without = await code.run(program, { sandbox_tools: false });
  assert.deepEqual(
    [without.success, without.error?.name, without.error?.line],
    [false, "ReferenceError", 1],
  );
});

test("calls to this process run at once, and their logs come first", async () => {
  const [logs, { promise: both, resolve }] = [[] as string[], Promise.withResolvers<void>()];
  const execute = async (input: unknown) => {
    assert.deepEqual(logs, ["begun"]);
    const { n } = input as { n: number };
    if (n === 2) resolve();
    await both;
    return 10 * n;
  };
  const program =
    "console.log('begun'); return Promise.all([1, 2].map((n) => external_ten_times({ n })))";
  const report = await code.run(program, {
    tools: { "ten-times": { execute } },
    onLog: (it) => logs.push(it),
  });
  assert.deepEqual(report.result, [10, 20]);
});

test("a schema is declared and enforced", async () => {
  const input_schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
  const tools = { half: { description: "Halves.", input_schema, execute: () => 1 } };
  assert.match(
    await code.declarations({ tools, sandbox_tools: false }),
    /Halves[^]*external_half[^]*n: number/,
  );
  assert.equal((await code.run("return external_half({ n: 2 })", { tools })).result, 1);
  assert.equal(
    (await code.run("return external_half({})", { tools })).error?.code,
    "INVALID_ARGUMENT",
  );
});

test("what a tool throws, or returns that JSON cannot carry, is an error to catch", async () => {
  const cycle: Record<string, unknown> = {};
  cycle.self = cycle;
  const cases: [() => unknown, RegExp][] = [
    [() => Promise.reject(new Error("no luck")), /no luck/],
    [() => ({ seen: new Set([1]) }), /seen is a Set/],
    [() => new Uint8Array(1), /a Uint8Array/],
    [() => 2n ** 70n, /a BigInt/],
    [() => [NaN], /NaN/],
    [() => cycle, /circular/],
    [() => undefined, /^returned null$/],
  ];
  for (const [execute, expected] of cases) {
    const program = "return external_it().then((it) => `returned ${it}`, (error) => error.message)";
    assert.match(
      (await code.run(program, { tools: { it: { execute } } })).result as string,
      expected,
    );
  }
});

test("a call that outlives its program is aborted, and its answer reaches no other", async () => {
  const { promise: called, resolve } = Promise.withResolvers<AbortSignal>();
  const execute = (_: unknown, { signal }: { signal: AbortSignal }) => {
    resolve(signal);
    return once(signal, "abort").then(() => "late");
  };
  const tools = { slow: { execute }, ready: { execute: () => called.then(() => "ready") } };
  assert.equal(
    (await code.run("external_slow(); return await external_ready()", { tools })).result,
    "ready",
  );
  assert.ok((await called).aborted);
  assert.equal((await code.run("return external_ready()", { tools })).result, "ready");
});

test("an endless program is timed out or aborted, and the next one runs", async () => {
  assert.equal(
    (await code.run("for (;;);", { timeout: "50ms", tools: {} })).error?.name,
    "TimeoutError",
  );
  const controller = new AbortController();
  const options = { signal: controller.signal, onLog: () => controller.abort() };
  await assert.rejects(code.run("console.log(1); for (;;);", options), { name: "AbortError" });
  await refused(code.run("return 1234", { source_limit: 5, tools: {} }), "LIMIT_EXCEEDED");
  assert.equal((await code.run("return 1", { tools: {} })).result, 1);
});

test("the sandbox's tools are listed and called, directly and over MCP", async () => {
  const { tools } = await sandbox.tools.list();
  assert.ok(tools.some(({ name }) => name === "edit_file"));
  await sandbox.tools.call("write_file", { path: "a", content: "from a tool" });
  const params = { name: "read_file", arguments: { path: "a" } };
  const answer = await sandbox.tools.mcp({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  assert.match(JSON.stringify(answer), /from a tool/);
});
