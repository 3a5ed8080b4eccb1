import assert from "node:assert/strict";
import { test } from "node:test";

import {
  type CodeModeToolResult,
  createCodeMode as createMastraCodeMode,
  createTool,
} from "@mastra/core/tools";
import { LocalSandbox } from "@mastra/core/workspace";
import { BelljarCodeModeTransport, BelljarSandbox, createCodeMode } from "belljar/mastra";
import { z } from "zod";

import { folder } from "../support.js";

const sandbox = new BelljarSandbox();
const double = createTool({
  id: "double",
  description: "Doubles a number.",
  inputSchema: z.object({ n: z.number() }),
  execute: async ({ n }) => 2 * n,
});

function run({ tool }: ReturnType<typeof createCodeMode>, code: string, context = {}) {
  return tool.execute!({ code }, context as never) as Promise<CodeModeToolResult>;
}

test("TypeScript runs, calls Mastra's tools and has no others", async () => {
  const mode = createCodeMode({ tools: { double }, sandbox });
  const code = `enum N { One = 1, Two }
    console.log("begun", typeof external_execute_command);
    const twice: number[] = await Promise.all([N.One, N.Two].map((n) => external_double({ n })));
    return twice;`;
  assert.deepEqual(await run(mode, code), {
    success: true,
    result: [2, 4],
    logs: ["begun undefined"],
  });
});

test("each function that Mastra declares is there", async () => {
  const ids = ["a-b", "delete", "2fa", "get weather", "é", "search_tools", "__proto__"];
  const tools = Object.fromEntries(
    ids.map((id) => [id, createTool({ id, description: id, execute: async () => id })]),
  );
  const mode = createCodeMode({ tools, sandbox });
  const calls = [...mode.instructions.matchAll(/declare function (\S+)\(/g)].map(
    ([, name]) => `await ${name}({})`,
  );
  assert.deepEqual((await run(mode, `return [${calls.join()}]`)).result, ids);
});

test("Mastra's validation and a program's own errors come back with their lines", async () => {
  const mode = createCodeMode({ tools: { double }, sandbox });
  assert.match(
    (await run(mode, "await external_double({ n: 'x' })")).error!.message,
    /validation failed/,
  );
  assert.deepEqual((await run(mode, "\n\nthrow new RangeError('far')")).error, {
    name: "RangeError",
    message: "far",
    line: 3,
  });
});

test("a timeout and an abort keep the logs", async () => {
  const hasty = createCodeMode({ tools: {}, sandbox, timeout: 50 });
  assert.equal((await run(hasty, "for (;;);")).error?.name, "TimeoutError");

  const controller = new AbortController();
  const stop = createTool({
    id: "stop",
    description: "Aborts.",
    execute: async () => controller.abort(),
  });
  const code = "console.log('begun'); await external_stop({}); for (;;);";
  const { logs, error } = await run(createCodeMode({ tools: { stop }, sandbox }), code, {
    abortSignal: controller.signal,
  });
  assert.deepEqual([logs, error?.name], [["begun"], "AbortError"]);
});

test("Mastra's own createCodeMode takes the transport, with its options", async () => {
  const mode = createMastraCodeMode(
    { tools: { double }, sandbox },
    new BelljarCodeModeTransport({ engine: "node" }),
  );
  const code = "return [process.cwd(), await external_double({ n: 2 })]";
  assert.deepEqual((await run(mode, code)).result, ["/workspace", 4]);
});

test("it runs nothing in another kind of sandbox", async () => {
  const mode = createCodeMode({
    tools: {},
    sandbox: new LocalSandbox({ workingDirectory: folder() }),
  });
  await assert.rejects(run(mode, "return 1"), /needs a BelljarSandbox, and was given LocalSandbox/);
});
