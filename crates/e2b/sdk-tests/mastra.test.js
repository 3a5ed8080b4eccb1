import { eventually, visit } from "./server.js";

import assert from "node:assert/strict";
import { test } from "node:test";
import { Workspace } from "@mastra/core/workspace";
import { E2BSandbox } from "@mastra/e2b";
import { Sandbox } from "e2b";

test("Mastra's provider runs commands and processes, with no option", async () => {
  const sandbox = new E2BSandbox({ env: { A: "a" } });
  const workspace = new Workspace({ sandbox });
  await workspace.init();
  await sandbox.writeFiles([{ path: "page", content: "inside" }]);
  const ended = await sandbox.executeCommand("sh", ["-c", "echo $A $PWD; cat page"]);
  assert.deepEqual([ended.exitCode, ended.stdout], [0, "a /home/user\ninside"]);
  assert.equal((await sandbox.executeCommand("sh", ["-c", "exit 3"])).exitCode, 3);

  const reader = await sandbox.processes.spawn("head -n 1");
  await reader.sendStdin("typed\n");
  assert.equal((await reader.wait()).stdout, "typed\n");
  const web = await sandbox.processes.spawn("python3 -m http.server 8000");
  assert.deepEqual(
    (await sandbox.processes.list()).map(({ pid }) => pid),
    [web.pid],
  );
  const { host } = new URL(await sandbox.networking.getPortUrl(8000));
  assert.deepEqual(await visit(host, "/page"), [200, "inside"]);
  assert.equal(await web.kill(), true);
  await workspace.destroy();
  assert.deepEqual(await Sandbox.list().nextItems(), []);
});

test("another instance finds a paused sandbox, and replaces one that has gone", async () => {
  const first = new E2BSandbox({ id: "shared", template: "base" });
  await first.executeCommand("touch", ["kept"]);
  const { sandboxId } = first.e2b;
  await first.e2b.setTimeout(1000);
  await eventually(async () => (await Sandbox.getInfo(sandboxId)).state === "paused");
  const second = new E2BSandbox({ id: "shared", template: "base" });
  assert.equal((await second.executeCommand("ls")).stdout, "kept\n");
  await Sandbox.kill(sandboxId);
  assert.equal((await second.executeCommand("sh", ["-c", "ls; echo new"])).stdout, "new\n");
  await second.stop();
  assert.equal((await Sandbox.list().nextItems())[0].state, "paused");
});
