// A back end makes its Mastra objects anew for each request, so none of them has the whole story.

import assert from "node:assert/strict";
import dns from "node:dns";
import { readlinkSync } from "node:fs";
import { test } from "node:test";

import { LocalFilesystem, Workspace } from "@mastra/core/workspace";
import { Belljar } from "belljar";
import { BelljarSandbox, type BelljarSandboxOptions } from "belljar/mastra";

import {
  eventually,
  folder,
  listed,
  refused,
  restartable,
  serve,
  TOKEN,
  visit,
  WEB_SERVER,
} from "../support.js";

const stateOf = (name: string) => listed().find((it) => it.name === name)?.state;
const output = async (sandbox: BelljarSandbox, command: string) =>
  (await sandbox.executeCommand(command)).stdout;

function hooked(options: BelljarSandboxOptions) {
  const heard: unknown[] = [];
  const sandbox = new BelljarSandbox({
    ...options,
    onStart: ({ outcome }) => void heard.push(outcome),
    onStop: () => void heard.push("stop"),
    onDestroy: () => void heard.push("destroy"),
  });
  return { sandbox, heard };
}

test("any instance describes, stops and destroys it, and none of that makes or starts it", async () => {
  const fresh = () => new BelljarSandbox({ id: "w" });
  const status = async () => (await fresh().getInfo()).status;
  await fresh().stop();
  await fresh().destroy();
  assert.deepEqual([await status(), stateOf("w")], ["pending", undefined]);

  const stopper = fresh();
  for (let round = 0; round < 2; round++) {
    await fresh().start();
    assert.equal(await status(), "running");
    await stopper.stop();
    assert.equal(await fresh().networking.getPortUrl(80), null);
    assert.deepEqual([await status(), stateOf("w")], ["stopped", "stopped"]);
  }
  const { sandbox, heard } = hooked({ id: "w" });
  await new Workspace({ sandbox }).destroy();
  assert.deepEqual([heard, stateOf("w")], [["destroy"], undefined]);
});

test("it is made again, with its mounts, after another instance has removed it", async () => {
  const { sandbox, heard } = hooked({ id: "again" });
  const mounts = { "/data": new LocalFilesystem({ basePath: folder({ d: "d" }) }) };
  await new Workspace({ sandbox, mounts }).init();
  const other = () => new BelljarSandbox({ id: "again" });
  await sandbox.filesystem.writeFile("old", "");
  await other().destroy();
  assert.deepEqual(await sandbox.start(), { outcome: "created" });
  await other().destroy();
  const commands = [output(sandbox, "ls; cat /data/d"), output(sandbox, "ls; cat /data/d")];
  assert.deepEqual(await Promise.all(commands), ["d", "d"]);
  await other().stop();
  assert.equal(await sandbox.filesystem.exists("old"), false);
  assert.equal(heard.join(), "created,stop,created,stop,created,stop,connected");
  assert.deepEqual((await other().getInfo()).mounts, [{ path: "/data", filesystem: "local" }]);
});

test("a sandbox without an id is made again after it has gone with its server", async () => {
  await using server = await restartable();
  await using client = new Belljar({ url: server.url, token: TOKEN });
  const { sandbox, heard } = hooked({ client });
  await sandbox.filesystem.writeFile("old", "");
  await server.restart("SIGTERM");
  await sandbox.filesystem.writeFile("new", "");
  assert.deepEqual([await output(sandbox, "ls"), heard], ["new\n", ["created", "stop", "created"]]);
  await sandbox.destroy();
});

for (const option of ["idle_timeout", "ttl"]) {
  test(`status and onStop learn, unasked, of a stop by ${option}`, async () => {
    const { sandbox, heard } = hooked({ id: option, options: { [option]: "2s" } });
    await sandbox.start();
    await eventually("it had stopped", () => sandbox.status === "stopped");
    assert.deepEqual([heard, stateOf(option)], [["created", "stop"], "stopped"]);
    await sandbox.start();
    assert.deepEqual(heard, ["created", "stop", "connected"]);
    await sandbox.destroy();
  });
}

test("timeoutAt is the end of the ttl, also when that has been moved", async () => {
  const fresh = () => new BelljarSandbox({ id: "timed", options: { ttl: "1h" } });
  const hoursLeft = async () => (+(await fresh().getInfo()).timeoutAt! - Date.now()) / 36e5;
  const handle = await fresh().handle();
  assert.equal(Math.round(await hoursLeft()), 1);
  await handle.extend("5h");
  assert.equal(Math.round(await hoursLeft()), 5);
});

test("changed options are taken on, and end processes only if they confine them", async () => {
  const workingDirectory = folder({ key: "key" });
  const fresh = (options: BelljarSandboxOptions["options"]) =>
    new BelljarSandbox({ id: "changed", workingDirectory, options });
  await fresh({ env: { A: "1" } }).start();
  assert.equal(await output(fresh({ env: { A: "2" } }), "echo $A; cat key"), "2\nkey");

  const process = await fresh({}).processes.spawn("sleep 600");
  const { options } = await (await fresh({ ttl: "2h" }).handle()).inspect();
  assert.deepEqual([options.ttl, (await fresh({}).processes.list())[0].running], ["2h", true]);

  assert.equal(await output(fresh({ hide: ["key"] }), "cat key"), "");
  assert.equal((await process.wait()).killed, true);

  const moved = { id: "changed", workingDirectory: folder(), options: { ttl: "3h" } };
  await refused(new BelljarSandbox(moved).start(), "CONFLICT", /workspace/);
  assert.equal((await (await fresh({}).handle()).inspect()).options.ttl, "2h");
});

test("an explicit false takes an option back, and the instructions tell of one left out", async () => {
  const workingDirectory = folder();
  const fresh = (nativeSandbox = {}) =>
    new BelljarSandbox({ id: "false", workingDirectory, nativeSandbox });
  const probe = "readlink /proc/self/ns/net; touch made && echo written";
  const ofHost = `${readlinkSync("/proc/self/ns/net")}\n`;
  await fresh({ allowNetwork: true, readOnly: true }).start();

  const silent = fresh();
  assert.match(silent.getInstructions(), /no network, unless/);
  assert.equal(await output(silent, probe), ofHost);
  assert.match(silent.getInstructions(), /read-only\. The network is open/);

  const closed = fresh({ allowNetwork: false, readOnly: false });
  const said = await output(closed, probe);
  assert.deepEqual([said.startsWith(ofHost), said.endsWith("written\n")], [false, true]);
  assert.match(closed.getInstructions(), /next\. There is no network\.$/);
});

test("a false for what was never set ends no process, and leaves the allowed hosts", async () => {
  const options = { allow_host: ["a.example"], secrets: { "K@b.example": "hush" } };
  await new BelljarSandbox({ id: "unset", options }).processes.spawn("sleep 600");
  const nativeSandbox = { allowNetwork: false, readOnly: false };
  const sandbox = new BelljarSandbox({ id: "unset", nativeSandbox, options: { ttl: "1h" } });
  await sandbox.start();
  assert.equal((await sandbox.processes.list())[0].running, true);
  assert.match(sandbox.getInstructions(), /reaches only a\.example, b\.example\.$/);
  await sandbox.destroy();
});

test("the same options restart nothing, and a secret's new value is taken on", async () => {
  const options = {
    env: { A: "1" },
    allow_host: ["a.example"],
    secrets: { "K@a.example": "hush" },
  };
  const connect = () => new BelljarSandbox({ id: "same", options }).handle();
  await connect();
  const events = await Array.fromAsync((await connect()).events());
  assert.equal(events.filter(({ kind }) => kind === "started").length, 1);
  // It names the file that holds the value.
  const stored = async () => (await (await connect()).inspect()).options.secret;
  const first = await stored();
  options.secrets["K@a.example"] = "rotated";
  assert.notDeepEqual(await stored(), first);
});

test("a host that leaves the options is denied, and one that was allowed later stays", async () => {
  const connect = (allow_host?: string[]) =>
    new BelljarSandbox({ id: "hosts", options: { allow_host } }).handle();
  const hosts = async (allow_host?: string[]) =>
    ((await (await connect(allow_host)).inspect()).options.allow_host as string[]).toSorted();
  const sandbox = await connect(["a.example", "B.example", "GET d.example/x/*"]);
  await sandbox.update({ allow_host: ["later.example"] });
  assert.equal((await hosts()).length, 4);
  assert.deepEqual(await hosts(["a.example"]), ["a.example", "later.example"]);
  assert.deepEqual(await hosts(["c.example"]), ["c.example", "later.example"]);
  await connect(["*.w.example", "a.w.example"]);
  assert.deepEqual(await hosts(["*.w.example"]), ["*.w.example", "later.example"]);
  assert.deepEqual(await hosts([]), ["later.example"]);
});

test("another instance has a running process's output at once, over one connection", async () => {
  const fresh = () => new BelljarSandbox({ id: "output" });
  const spawned = await fresh().processes.spawn("echo out; echo err >&2; cat");
  await eventually("it had printed", () => spawned.stdout && spawned.stderr);
  const found = (await fresh().processes.get(spawned.pid))!;
  assert.deepEqual([found.stdout, found.stderr, found.exitCode], ["out\n", "err\n", undefined]);
  assert.equal(await fresh().processes.get(spawned.pid), found);
  found.writer.end("more");
  assert.equal((await found.wait()).stdout, "out\nmore");
});

for (const signal of ["SIGKILL", "SIGTERM"] as const) {
  test(`a handle hears each byte once across a ${signal} of the server`, async () => {
    await using server = await restartable();
    await using client = new Belljar({ url: server.url, token: TOKEN });
    await using direct = new Belljar();
    const sandbox = new BelljarSandbox({ id: signal, client });
    let heard = "";
    const handle = await sandbox.processes.spawn(
      String.raw`echo e >&2; printf '1\360\237'; read; printf '\230\200'; read; echo 2; exit 3`,
      { onStdout: (text) => (heard += text) },
    );
    const waited = handle.wait();
    await eventually("it had printed", () => heard);
    await server.restart(signal, () =>
      direct.sandbox(signal).processes.get(handle.pid).write("\n"),
    );
    await handle.sendStdin("\n");
    const { exitCode, stderr } = await waited;
    assert.deepEqual([heard, stderr, exitCode], ["1😀2\n", "e\n", 3]);
  });
}

test("closing the client ends a wait", async () => {
  const client = new Belljar();
  const handle = await new BelljarSandbox({ client }).processes.spawn("sleep 600");
  await client.close();
  await refused(handle.wait(), "PROVIDER_UNAVAILABLE");
});

test("on a server that has a name, a port's URL is a preview, private unless asked", async (t) => {
  const policy = 'server-names = ["api.test"]\npreview-url = "http://*.previews.test"';
  await using server = await serve(undefined, policy);
  const { lookup } = dns;
  t.mock.method(dns, "lookup", (_: string, ...rest: [never, never]) =>
    lookup("127.0.0.1", ...rest),
  );
  const url = server.url.replace("127.0.0.1", "api.test");
  await using client = new Belljar({ url, token: TOKEN });
  const fresh = (preview?: { public: boolean }) =>
    new BelljarSandbox({ id: "far", client, preview });
  const process = await (await fresh().handle()).processes.spawn(WEB_SERVER);
  await process.wait({ for_port: 8000 });

  const link = (await fresh().networking.getPortUrl(8000))!;
  const { origin } = new URL(link);
  assert.match(origin, /\.previews\.test$/);
  assert.equal((await visit(server.url, link)).body, "hi\n");
  assert.equal((await visit(server.url, origin)).status, 403);
  assert.equal(await fresh({ public: true }).networking.getPortUrl(8000), `${origin}/`);
  assert.equal((await visit(server.url, origin)).body, "hi\n");
});
