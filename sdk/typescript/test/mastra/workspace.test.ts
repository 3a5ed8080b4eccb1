import assert from "node:assert/strict";
import { test } from "node:test";

import { Agent } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { createWorkspaceTools, FileReadRequiredError, Workspace } from "@mastra/core/workspace";
import { BelljarFilesystem, BelljarSandbox, createCodeMode } from "belljar/mastra";
import { z } from "zod";

import { folder, listed, read } from "../support.js";

async function toolsOf(workspace: Workspace) {
  const tools = await createWorkspaceTools(workspace);
  return (name: string, input: object): Promise<string> =>
    tools[`mastra_workspace_${name}`].execute(input, { workspace });
}

const WORKSPACES = {
  "a host folder": (path = folder()) => ({
    filesystem: new BelljarFilesystem({ basePath: path }),
    sandbox: new BelljarSandbox({ workingDirectory: path }),
  }),
  "a private workspace": (sandbox = new BelljarSandbox()) => ({
    sandbox,
    filesystem: new BelljarFilesystem({ sandbox }),
  }),
};

for (const [kind, make] of Object.entries(WORKSPACES)) {
  test(`Mastra's tools work on ${kind}`, async () => {
    const tools = {
      mastra_workspace_apply_patch: { enabled: true },
      mastra_workspace_edit_file: { requireReadBeforeWrite: true },
    };
    const workspace = new Workspace({ ...make(), tools });
    const call = await toolsOf(workspace);

    assert.equal(await call("file_stat", { path: "src/a.sh" }), "src/a.sh: not found");
    await call("mkdir", { path: "empty" });
    await call("write_file", { path: "src/a.sh", content: "echo one\n" });
    const edit = { path: "src/a.sh", old_string: "one", new_string: "two" };
    await assert.rejects(call("edit_file", edit), FileReadRequiredError);
    assert.match(await call("read_file", { path: "src/a.sh" }), /echo one/);
    await call("edit_file", edit);
    await call("apply_patch", {
      patch: "*** Begin Patch\n*** Add File: b.txt\n+two more\n*** End Patch",
    });
    assert.equal(
      await call("execute_command", { command: "sh a.sh | tail -n 1", cwd: "src" }),
      "two\n",
    );
    assert.match(
      await call("execute_command", { command: "echo no >&2; exit 3" }),
      /no\n+Exit code: 3/,
    );
    assert.match(
      await call("grep", { pattern: "tw." }),
      /b\.txt:1:1: two more[^]*a\.sh:1:6: echo two/,
    );
    await call("delete", { path: "empty" });
    await call("delete", { path: "b.txt" });
    assert.match(await call("list_files", { path: "." }), /^\.\nsrc\n\s+a\.sh\n/);

    const spawn = async (command: string) =>
      /PID: (\w+)/.exec(await call("execute_command", { command, background: true }))![1];
    assert.match(
      await call("get_process_output", { pid: await spawn("cat; echo built"), wait: true }),
      /built[^]*Exit code: 0/,
    );
    assert.match(await call("kill_process", { pid: await spawn("sleep 600") }), /has been killed/);

    await workspace.destroy();
    assert.deepEqual(listed(), []);
  });
}

test("a background command's callbacks hear it from its first byte to its exit", async () => {
  const { promise: exited, resolve: onExit } = Promise.withResolvers<{
    pid: string;
    exitCode: number;
  }>();
  const heard: string[] = [];
  const onStdout = (text: string, { pid }: { pid: string }) => void heard.push(pid, text);
  const tools = { mastra_workspace_execute_command: { backgroundProcesses: { onStdout, onExit } } };
  const call = await toolsOf(new Workspace({ sandbox: new BelljarSandbox(), tools }));
  await call("execute_command", { command: "echo hi; exit 5", background: true });
  const { pid, exitCode } = await exited;
  assert.deepEqual([heard, exitCode], [[pid, "hi\n"], 5]);
});

test("skills are found through the filesystem", async () => {
  const basePath = folder({
    "skills/greet/SKILL.md": "---\nname: greet\ndescription: Says hello.\n---\nSay hello.\n",
  });
  const workspace = new Workspace({
    filesystem: new BelljarFilesystem({ basePath }),
    skills: ["skills"],
  });
  assert.deepEqual(
    (await workspace.skills!.list()).map(({ name }) => name),
    ["greet"],
  );
});

/** Calls these tools in turn, then answers with the last one's result. */
function scriptedModel(calls: [string, object][], prompts: unknown[]) {
  const usage = { inputTokens: 1, outputTokens: 1, totalTokens: 2 };
  return {
    specificationVersion: "v2",
    provider: "test",
    modelId: "scripted",
    supportedUrls: {},
    doStream: () => Promise.reject(new Error("the test does not stream")),
    async doGenerate({ prompt }: { prompt: { content: unknown }[] }) {
      const call = calls[prompts.push(prompt) - 1];
      const content = call
        ? {
            type: "tool-call",
            toolCallId: `call-${prompts.length}`,
            toolName: call[0],
            input: JSON.stringify(call[1]),
          }
        : { type: "text", text: JSON.stringify(prompt.at(-1)!.content) };
      return {
        content: [content],
        finishReason: call ? "tool-calls" : "stop",
        usage,
        warnings: [],
      };
    },
  };
}

test("an agent edits, runs and uses Code Mode in its workspace", async () => {
  const path = folder({ "sum.sh": "echo $((6 - 7))\n" });
  const workspace = new Workspace(WORKSPACES["a host folder"](path));
  const price = createTool({
    id: "get-price",
    description: "An item's price.",
    inputSchema: z.object({ item: z.string() }),
    execute: async ({ item }) => item.length * 100,
  });
  const { tool, instructions } = createCodeMode({ tools: { price } });
  const prompts: unknown[] = [];
  const model = scriptedModel(
    [
      ["mastra_workspace_edit_file", { path: "sum.sh", old_string: "-", new_string: "*" }],
      ["mastra_workspace_execute_command", { command: "sh sum.sh | tee answer" }],
      [
        "execute_typescript",
        { code: "return 1 + await external_get_price({ item: 'jar' } as { item: string })" },
      ],
    ],
    prompts,
  );
  const agent = new Agent({
    id: "fixer",
    name: "Fixer",
    instructions,
    model: model as never,
    workspace,
    tools: { [tool.id]: tool },
  });

  const { text } = await agent.generate("Fix the sum.", { maxSteps: 5 });
  assert.equal(read(path, "answer"), "42\n");
  assert.match(JSON.stringify(prompts[0]), /Commands run in a Linux sandbox/);
  assert.match(JSON.stringify(prompts[2]), /"42\\n"/);
  assert.deepEqual(JSON.parse(text)[0].output.value, { success: true, result: 301, logs: [] });
  await workspace.destroy();
});
