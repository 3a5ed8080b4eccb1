import assert from "node:assert/strict";
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";

import {
  LocalFilesystem,
  type LocalSandboxOptions,
  SandboxAbortError,
  SandboxNotReadyError,
  SandboxUnsupportedFeatureError,
  supportsNetworking,
  Workspace,
} from "@mastra/core/workspace";
import { Belljar } from "belljar";
import { BelljarSandbox } from "belljar/mastra";

import { folder, listed, read, serve, TOKEN } from "../support.js";

const exists = (name?: string) => listed().some((it) => it.name === name);
const output = async (sandbox: BelljarSandbox, command: string) =>
  (await sandbox.executeCommand(command)).stdout;

test("it takes LocalSandbox's options, and is isolated whatever they say", async () => {
  const [top, readable, writable] = [folder({ secret: "no" }), folder({ r: "r" }), folder()];
  const options: LocalSandboxOptions = {
    workingDirectory: join(top, "work"),
    isolation: "none",
    env: { A: "a", UNSET: undefined },
    nativeSandbox: { readOnlyPaths: [readable], readWritePaths: [writable] },
    instructions: ({ defaultInstructions }) => `${defaultInstructions} Be brief.`,
  };
  const sandbox = new BelljarSandbox(options);
  assert.equal(
    await output(
      sandbox,
      `echo $A >made; touch ${writable}/w ${readable}/w; cat ${readable}/r ../secret`,
    ),
    "r",
  );
  assert.deepEqual(
    [read(top, "work/made"), readdirSync(writable), readdirSync(readable)],
    ["a\n", ["w"], ["r"]],
  );
  assert.match(sandbox.getInstructions(), /\/work".* no network\. Be brief\.$/);
  await sandbox.destroy();
  assert.deepEqual([exists(sandbox.sandboxId), read(top, "work/made")], [false, "a\n"]);
});

test("nativeSandbox's restrictions hold or are refused", async () => {
  const nativeSandbox = { readOnly: true, allowNetwork: true };
  const sandbox = new BelljarSandbox({
    workingDirectory: folder(),
    nativeSandbox,
    env: process.env,
  });
  assert.match((await sandbox.executeCommand("touch a")).stderr, /Read-only/);
  assert.equal((await (await sandbox.handle()).inspect()).options.network, "host");
  for (const nativeSandbox of [{ bwrapArgs: ["--ro-bind"] }, { allowSystemBinaries: false }]) {
    assert.throws(() => new BelljarSandbox({ nativeSandbox }), SandboxUnsupportedFeatureError);
  }
});

test("hooks and statuses follow its life, and a stop keeps /tmp", async () => {
  const heard: unknown[] = [];
  const sandbox = new BelljarSandbox({
    onStart: async ({ sandbox, outcome }) => {
      heard.push(outcome);
      sandbox.setEnv!(() => ({ FROM: "hook" }));
      await sandbox.executeCommand!("echo $FROM >>/tmp/starts");
    },
    onStop: ({ sandbox }) => void heard.push(sandbox.status),
    onDestroy: async ({ sandbox }) =>
      void heard.push((await sandbox.executeCommand!("pwd")).stdout),
  });
  assert.equal(sandbox.status, "pending");
  assert.equal(await output(sandbox, "echo $FROM"), "hook\n");
  await sandbox.stop();
  assert.deepEqual([sandbox.status, (await sandbox.getInfo()).status], ["stopped", "stopped"]);
  assert.equal(await output(sandbox, "cat /tmp/starts"), "hook\nhook\n");
  assert.ok((await sandbox.getInfo()).resources!.memoryUsedMB! >= 0);
  await sandbox.destroy();
  assert.deepEqual(heard, ["created", "stopping", "connected", "/workspace\n"]);
  await assert.rejects(sandbox.executeCommand("true"), SandboxNotReadyError);
});

test("an id of any form finds its sandbox again, from another server too", async () => {
  await using client = new Belljar();
  const first = new BelljarSandbox({ id: "user:42/é", client });
  await first.writeFiles([{ path: "kept", content: "1" }]);
  await client.close();
  const [same, other] = ["user:42/é", "user:42/è"].map((id) => new BelljarSandbox({ id }));
  assert.deepEqual(
    [await same.start(), await other.start()],
    [{ outcome: "connected" }, { outcome: "created" }],
  );
  assert.equal(await output(other.clone({ sandboxId: same.sandboxId }), "cat kept"), "1");
  await same.destroy();
  assert.deepEqual([exists(same.sandboxId), exists(other.sandboxId)], [false, true]);
});

test("destroying it does not drop held changes", async () => {
  const sandbox = new BelljarSandbox({ workingDirectory: folder(), options: { overlay: true } });
  await sandbox.executeCommand("touch work");
  await sandbox.destroy();
  assert.equal(listed().find(({ name }) => name === sandbox.sandboxId)?.state, "stopped");
  assert.equal((await sandbox.getInfo()).status, "stopped");
});

test("a cwd may start from the working directory, from here, or from a link to it", async () => {
  const [real, alias] = [folder({ "src/a": "" }), join(folder(), "alias")];
  symlinkSync(real, alias);
  const sandbox = new BelljarSandbox({ workingDirectory: alias });
  for (const cwd of [
    "src",
    join(alias, "src"),
    join(real, "src"),
    relative(".", join(alias, "src")),
  ]) {
    assert.equal((await sandbox.executeCommand("ls", [], { cwd })).stdout, "a\n", cwd);
  }
});

test("writeFiles sets modes, and refuses a bad one or an abort before it writes", async () => {
  const sandbox = new BelljarSandbox();
  await sandbox.writeFiles([
    { path: "/tmp/bin/run", content: Buffer.from("#!/bin/sh\necho ran"), mode: 0o700 },
  ]);
  assert.equal(await output(sandbox, "/tmp/bin/run"), "ran\n");
  const first = { path: "first", content: "" };
  await assert.rejects(sandbox.writeFiles([first, { path: "b", content: "", mode: 0o4755 }]), {
    code: "INVALID_ARGUMENT",
  });
  await assert.rejects(
    sandbox.writeFiles([first], { abortSignal: AbortSignal.abort() }),
    SandboxAbortError,
  );
  assert.equal(await output(sandbox, "ls"), "");
});

test("a port has a URL while it runs", async () => {
  const sandbox = new BelljarSandbox();
  assert.ok(supportsNetworking(sandbox));
  assert.equal(await sandbox.networking.getPortUrl(8000), null);
  const { pid } = await sandbox.processes.spawn(
    "echo hi >page; python3 -m http.server --bind 127.0.0.1 8000",
  );
  await (await sandbox.handle()).processes.get(pid).wait({ for_port: 8000 });
  assert.equal(
    await (await fetch(`${await sandbox.networking.getPortUrl(8000)}/page`)).text(),
    "hi\n",
  );
  await sandbox.destroy();
});

const WORKSPACES = {
  private: () => undefined,
  "a host folder": () => join(folder(), "work"),
};
for (const [kind, workingDirectory] of Object.entries(WORKSPACES)) {
  test(`where the workspace is ${kind}, a clone starts from the last snapshot`, async () => {
    const template = new BelljarSandbox({
      workingDirectory: workingDirectory(),
      checkpointName: `base of ${kind}`,
    });
    for (const version of ["1", "2"]) {
      await template.executeCommand(`echo ${version} >file; ln -sf /etc/passwd link`);
      await template.snapshot();
    }
    const clone = (id?: string) =>
      template.clone({
        id,
        workingDirectory: workingDirectory(),
        checkpointName: `own of ${kind}`,
        seedCheckpointName: `base of ${kind}`,
      });
    const first = clone(`clone of ${kind}`);
    assert.equal(await output(first, "cat file; readlink link; echo 3 >file"), "2\n/etc/passwd\n");
    await first.stop();
    await first.snapshot();
    assert.deepEqual(
      [await output(clone(), "cat file"), await output(template, "cat file")],
      ["3\n", "2\n"],
    );
  });
}

test("a snapshot never fills a folder that has files", async () => {
  const saved = new BelljarSandbox({
    workingDirectory: folder({ old: "" }),
    checkpointName: "full",
  });
  await saved.snapshot();
  assert.equal(await output(saved.clone({ workingDirectory: folder({ own: "" }) }), "ls"), "own\n");
});

test("a workspace's mounts are there for commands, as their filesystems allow", async () => {
  const [data, docs, vetoed] = [folder(), folder({ d: "d" }), folder({ v: "v" })];
  const sandbox = new BelljarSandbox();
  const workspace = new Workspace({
    sandbox,
    mounts: {
      "/data": new LocalFilesystem({ basePath: data }),
      "/docs": new LocalFilesystem({ basePath: docs, readOnly: true }),
      "/vetoed": new LocalFilesystem({ basePath: vetoed }),
    },
    onMount: ({ mountPath }) => (mountPath === "/vetoed" ? false : undefined),
  });
  await workspace.init();
  assert.equal(await output(sandbox, "cat /docs/d /vetoed/v; touch /data/new /docs/new"), "d");
  assert.deepEqual([existsSync(join(data, "new")), existsSync(join(docs, "new"))], [true, false]);

  const process = await sandbox.processes.spawn("cat");
  assert.match(
    (await sandbox.mount(new LocalFilesystem({ basePath: vetoed }), "/late")).error!,
    /processes are running/,
  );
  assert.equal(await process.kill(), true);
  await workspace.destroy();
});

test("a mount that is refused changes nothing, however often it is tried", async () => {
  const [first, other] = [folder({ d: "d" }), folder()];
  const sandbox = new BelljarSandbox();
  const mount = async (path: string, basePath: string, readOnly = false) =>
    (await sandbox.mount(new LocalFilesystem({ basePath, readOnly }), path)).success;
  const stored = async () => (await (await sandbox.handle()).inspect()).options;
  assert.equal(await mount("/data", first), true);
  const [before, process] = [await stored(), await sandbox.processes.spawn("cat")];
  await sandbox.executeCommand("mkdir empty");
  for (let round = 0; round < 2; round++) {
    assert.equal(await mount("/workspace/empty", first), false);
    assert.equal(await mount("/data", first, true), false);
    assert.equal(await mount("/data", other), false);
    assert.deepEqual(await stored(), before);
  }
  assert.equal(await mount("/data", first), true);
  await process.kill();
  await process.wait();
  assert.equal(await mount("/data", first, true), true);
  assert.equal(await output(sandbox, "touch /data/new; ls /data"), "d\n");
  await sandbox.destroy();
});

test("a mount may cover an empty folder or itself, but no files", async () => {
  const data = new LocalFilesystem({ basePath: folder({ d: "d" }) });
  const fresh = () => new BelljarSandbox({ id: "covers" });
  await fresh().executeCommand("mkdir empty full; touch full/own");
  assert.match((await fresh().mount(data, "/workspace/full")).error!, /not empty/);
  for (let round = 0; round < 2; round++) {
    assert.equal((await fresh().mount(data, "/workspace/empty")).success, true);
  }
  assert.equal(await output(fresh(), "echo */*"), "empty/d full/own\n");
  await fresh().unmount("/workspace/empty");
  assert.equal(await output(fresh(), "echo */*"), "full/own\n");
  assert.deepEqual([(await fresh().getInfo()).mounts, await data.exists("d")], [[], true]);
});

test("it works through a shared server", async () => {
  await using server = await serve();
  await using client = new Belljar({ url: server.url, token: TOKEN });
  const sandbox = new BelljarSandbox({ client });
  await sandbox.filesystem.writeFile("a", "far");
  assert.equal(await output(sandbox, "cat a"), "far");
  await sandbox.destroy();
});
