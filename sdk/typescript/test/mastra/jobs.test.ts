// Mastra's five jobs for a sandbox, as a tenant's stateless back end does them. Its deployer and its
// factory are not dependencies here, so the steps make the kinds of calls that those make.

import assert from "node:assert/strict";
import { test } from "node:test";

import { type CodeModeToolResult, createTool } from "@mastra/core/tools";
import { createWorkspaceTools, Workspace } from "@mastra/core/workspace";
import { Belljar } from "belljar";
import { BelljarFilesystem, BelljarSandbox, createCodeMode } from "belljar/mastra";

import { eventually, restartable, TOKEN, WEB_SERVER } from "../support.js";

const GIT = "git -c user.name=Test -c user.email=test@example.com";
const CHECKOUT = `git init -q --bare ~/origin.git && git clone -q ~/origin.git repo`;
const WORKER = `ulimit -t 60; ulimit -f 8; echo begun
until [ -e go ]; do sleep 0.1; done
head -c 9999 /dev/zero >big; echo $? >status.new; mv status.new status`;

async function sh(sandbox: BelljarSandbox, script: string) {
  const { success, stdout, stderr } = await sandbox.executeCommand("sh", ["-c", script]);
  assert.ok(success, stderr);
  return stdout;
}

test("all five jobs go on across a restart of the server, from new objects at each step", async () => {
  await using server = await restartable();
  await using operator = new Belljar({ url: server.url, token: TOKEN });
  const { token } = await operator.tenants.createToken("acme");

  async function step<T>(work: (sandbox: BelljarSandbox, workspace: Workspace) => Promise<T>) {
    await using client = new Belljar({ url: server.url, token });
    const sandbox: BelljarSandbox = new BelljarSandbox({
      id: "user:1",
      client,
      options: { ttl: "1h" },
      onStart: async ({ outcome }) => void (outcome === "created" && (await sh(sandbox, CHECKOUT))),
    });
    const filesystem = new BelljarFilesystem({ sandbox });
    return await work(sandbox, new Workspace({ sandbox, filesystem }));
  }
  const shell = (script: string) => step((sandbox) => sh(sandbox, script));
  const tool = (name: string, input: object): Promise<string> =>
    step(async (_, workspace) => {
      const tools = await createWorkspaceTools(workspace);
      return tools[`mastra_workspace_${name}`].execute(input, { workspace });
    });
  const launch = (name: string, content: string) =>
    step(async (sandbox) => {
      await sandbox.writeFiles([{ path: `${name}/run.sh`, content }]);
      await sh(sandbox, `cd ${name}; setsid nohup sh run.sh >log 2>&1 &`);
    });
  const url = () => step((sandbox) => sandbox.networking.getPortUrl(8000));
  const answers = async () => {
    const page = fetch((await url())!).then((reply) => reply.text());
    return (await page.catch(() => "")) === "hi\n";
  };
  const program = () =>
    step(async (_, workspace) => {
      const six = createTool({ id: "six", description: "Six.", execute: async () => 6 });
      const { tool } = createCodeMode({ tools: { six } });
      const code = "return 7 * (await external_six({}))";
      return ((await tool.execute!({ code }, { workspace } as never)) as CodeModeToolResult).result;
    });

  await tool("write_file", { path: "repo/a.txt", content: "a" });
  await shell(`cd repo && git add . && ${GIT} commit -qm first`);
  await launch("app", WEB_SERVER);
  await eventually("the server answered", answers);
  const address = await url();
  await shell("kill -l XCPU && kill -l XFSZ && setsid sh -c 'kill -0 -$$'");
  await launch("worker", WORKER);
  assert.equal(await program(), 42);
  const started = await tool("execute_command", {
    command: "echo up; sleep 600",
    background: true,
  });
  const pid = /PID: (\w+)/.exec(started)![1];
  await eventually("it had printed", async () =>
    /up/.test(await tool("get_process_output", { pid })),
  );

  await server.restart("SIGKILL");

  await shell("cd repo && git push -q origin HEAD");
  assert.equal(await shell("git -C ~/origin.git log --format=%s"), "first\n");
  assert.deepEqual([await url(), await answers()], [address, true]);
  assert.ok(+(await step((sandbox) => sandbox.getInfo())).timeoutAt! > Date.now());
  await shell("cd worker; touch go; until [ -e status ]; do sleep 0.1; done");
  assert.equal(await shell("cd worker; head -n 1 log; kill -l $(cat status)"), "begun\nXFSZ\n");
  assert.equal(await program(), 42);
  assert.match(await tool("get_process_output", { pid }), /up/);
  assert.match(await tool("kill_process", { pid }), /has been killed/);

  await step((sandbox) => sandbox.stop());
  assert.equal(await url(), null);
  await launch("app", WEB_SERVER);
  await eventually("the server answered again", answers);
  await step((_, workspace) => workspace.destroy());
  await using tenant = new Belljar({ url: server.url, token });
  assert.deepEqual(await tenant.list(), []);
});
