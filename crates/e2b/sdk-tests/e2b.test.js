import { eventually, sh, site, token, visit } from "./server.js";

import assert from "node:assert/strict";
import { test } from "node:test";
import { AuthenticationError, NotFoundError, Sandbox, TimeoutError } from "e2b";

const ids = (items) => items.map((item) => item.sandboxId);

test("a sandbox is made, listed, paused, resumed, measured and killed", async () => {
  const metadata = { "team & key": "50% = ü+," };
  const first = await Sandbox.create({ metadata, envs: { A: "a" } });
  const second = await Sandbox.create("base", { metadata });
  assert.equal(await sh(first, "echo $(whoami) $PWD $A"), "user /home/user a");
  const pages = Sandbox.list({ query: { metadata }, limit: 1 });
  const listed = [...(await pages.nextItems()), ...(await pages.nextItems())];
  assert.deepEqual([ids(listed), pages.hasNext], [ids([second, first]), false]);

  const { pid } = await first.commands.run("sleep 1000", { background: true });
  assert.deepEqual([await first.pause(), await first.pause()], [true, false]);
  const paused = Sandbox.list({ query: { metadata, state: ["paused"] } });
  assert.deepEqual(ids(await paused.nextItems()), ids([first]));
  assert.equal(await first.isRunning(), false);
  const again = await Sandbox.connect(first.sandboxId);
  assert.equal((await again.commands.list())[0].pid, pid);
  assert.ok((await again.getMetrics())[0].memUsed > 0);

  await second.setTimeout(1000);
  await eventually(async () => !(await second.isRunning()));
  assert.deepEqual([await first.kill(), await first.kill()], [true, false]);
  await assert.rejects(sh(first, "true"), /sandbox was not found/);
  await assert.rejects(first.files.list("."), /sandbox was not found/);
});

test("snapshots and forks hold its files", async () => {
  const sandbox = await Sandbox.create();
  await sandbox.files.write("note", "kept");
  const { snapshotId } = await sandbox.createSnapshot();
  assert.equal((await sandbox.listSnapshots().nextItems())[0].snapshotId, snapshotId);
  for (const copy of [await Sandbox.create(snapshotId), ...(await sandbox.fork())]) {
    assert.equal(await copy.files.read("/home/user/note"), "kept");
  }
  assert.equal(await Sandbox.deleteSnapshot(snapshotId), true);
  await assert.rejects(sandbox.createSnapshot({ mode: "full" }), /does not support/);
});

test("rules open a host, and getHost leads to a port", async () => {
  const sandbox = await Sandbox.create({ network: { allowOut: [site], denyOut: ["0.0.0.0/0"] } });
  const fetched = () => sh(sandbox, `curl -sf -m 20 http://${site} || true`);
  assert.equal(await fetched(), "hello");
  await sandbox.updateNetwork({ allowInternetAccess: false });
  assert.equal(await fetched(), "");
  await sandbox.files.write("page", "inside");
  await sandbox.commands.run("python3 -m http.server 8000", { background: true });
  assert.deepEqual(await visit(sandbox.getHost(8000), "/page"), [200, "inside"]);
});

test("commands stream, take input, are rejoined, time out and are killed", async () => {
  const sandbox = await Sandbox.create();
  const { commands } = sandbox;
  const heard = [];
  const failing = commands.run("whoami; echo oops >&2; exit 3", {
    user: "root",
    onStdout: (data) => heard.push(data),
  });
  await assert.rejects(failing, { exitCode: 3, stdout: "root\n", stderr: "oops\n" });
  assert.deepEqual(heard, ["root\n"]);

  const cat = await commands.run("cat", { background: true, stdin: true });
  await cat.disconnect();
  const joined = await commands.connect(cat.pid);
  await commands.sendStdin(cat.pid, "ü");
  await commands.closeStdin(cat.pid);
  assert.equal((await joined.wait()).stdout, "ü");

  await assert.rejects(commands.run("sleep 1000", { timeoutMs: 500 }), TimeoutError);
  await eventually(async () => (await commands.list()).length === 0);
  const sleeper = await commands.run("sleep 1000", { background: true });
  assert.deepEqual([await sleeper.kill(), await sleeper.kill()], [true, false]);
  await assert.rejects(sleeper.wait(), { exitCode: -1 });
});

test("a terminal is typed at, resized, rejoined and killed", async () => {
  const { pty } = await Sandbox.create();
  let screen = "";
  const onData = (bytes) => void (screen += Buffer.from(bytes));
  const first = await pty.create({ cols: 80, rows: 24, onData });
  await first.disconnect();
  const terminal = await pty.connect(first.pid, { onData });
  await pty.resize(first.pid, { cols: 100, rows: 30 });
  await pty.sendInput(first.pid, Buffer.from("echo is $(stty size)\n"));
  await eventually(() => screen.includes("is 30 100"));
  assert.equal(await pty.kill(first.pid), true);
  await assert.rejects(terminal.wait(), { exitCode: -1 });
});

test("files are written, read, described, moved, removed, watched and signed", async () => {
  const sandbox = await Sandbox.create();
  const { files } = sandbox;
  assert.deepEqual([await files.makeDir("top"), await files.makeDir("top")], [true, false]);
  const events = [];
  const watcher = await files.watchDir("top", ({ name, type }) => events.push(`${type} ${name}`));
  const bytes = Uint8Array.from({ length: 3_000_000 }, (_, index) => index);
  for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
    await files.write("top/ü", bytes.buffer, options);
    assert.ok(Buffer.from(await files.read("top/ü", { format: "bytes" })).equals(bytes));
  }
  await eventually(() => events.includes("write ü"));
  await watcher.stop();

  await files.write([
    { path: "top/a/empty", data: "" },
    { path: "top/b", data: new Blob(["text"]) },
  ]);
  assert.equal(await files.read("top/a/empty"), "");
  assert.equal(await new Response(await files.read("top/b", { format: "stream" })).text(), "text");
  const { size, owner, type, path } = await files.rename("top/b", "top/c");
  assert.deepEqual([size, owner, type, path], [4, "user", "file", "/home/user/top/c"]);
  const names = (await files.list("top", { depth: 2 })).map(({ name }) => name);
  assert.deepEqual(names, ["a", "empty", "c", "ü"]);
  await files.remove("top");
  assert.equal(await files.exists("top"), false);
  await assert.rejects(files.getInfo("top"), NotFoundError);
  await assert.rejects(files.read("top"), NotFoundError);

  const body = new FormData();
  body.append("file", new Blob(["signed"]), "ignored");
  const upload = await sandbox.uploadUrl("sent", { useSignatureExpiration: 100 });
  assert.equal(new URL(upload).origin, process.env.E2B_SANDBOX_URL);
  assert.equal((await fetch(upload, { method: "POST", body })).status, 200);
  assert.equal(await (await fetch(await sandbox.downloadUrl("sent"))).text(), "signed");
});

test("another tenant finds nothing, and a wrong key is told so", async () => {
  const { sandboxId } = await Sandbox.create();
  const apiKey = token("other");
  await assert.rejects(Sandbox.connect(sandboxId, { apiKey }), NotFoundError);
  assert.deepEqual(await Sandbox.list({ apiKey }).nextItems(), []);
  await assert.rejects(Sandbox.create({ apiKey: "e2b_00" }), AuthenticationError);
});
