// Mastra's side of code_mode.py: what examples/program_cost.rs does, on a LocalSandbox.

import { createInterface } from "node:readline";
import { createCodeMode, createTool } from "@mastra/core/tools";
import { LocalSandbox } from "@mastra/core/workspace";
import { z } from "zod";

const next = createTool({
  id: "next",
  description: "The next number.",
  inputSchema: z.object({ n: z.number().int() }),
  execute: async ({ n }) => ({ n: n + 1 }),
});
const sandbox = new LocalSandbox({ workingDirectory: process.cwd() });
await sandbox.start();
const { tool } = createCodeMode({ tools: { next }, sandbox });

for await (const code of createInterface({ input: process.stdin })) {
  const start = performance.now();
  const { result, error } = await tool.execute({ code }, {});
  console.log((performance.now() - start) / 1000, JSON.stringify(result ?? error));
}
await sandbox.destroy();
