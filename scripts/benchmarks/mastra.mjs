// Runs each line of stdin through Mastra, and answers with the seconds that it took and its result.
// The arguments name a sandbox and what a line is.

import { createInterface } from "node:readline";
import * as mastra from "@mastra/core/tools";
import { LocalSandbox } from "@mastra/core/workspace";
import * as belljar from "belljar/mastra";
import { z } from "zod";

const [kind, work] = process.argv.slice(2);
const workingDirectory = process.cwd();
const sandbox =
  kind === "belljar"
    ? new belljar.BelljarSandbox({ workingDirectory })
    : new LocalSandbox({ workingDirectory, isolation: kind });
await sandbox.start();

const next = mastra.createTool({
  id: "next",
  description: "The next number.",
  inputSchema: z.object({ n: z.number().int() }),
  execute: async ({ n }) => ({ n: n + 1 }),
});
const { createCodeMode } = kind === "belljar" ? belljar : mastra;
const { tool } = createCodeMode({ tools: { next }, sandbox });

const run = {
  command: async (line) => (await sandbox.executeCommand(line)).exitCode,
  program: async (code) => {
    const { result, error } = await tool.execute({ code }, {});
    return result ?? error;
  },
}[work];

for await (const line of createInterface({ input: process.stdin })) {
  const start = performance.now();
  const result = await run(line);
  console.log((performance.now() - start) / 1000, JSON.stringify(result));
}
await sandbox.destroy();
