import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { Belljar } from "belljar";

import { folder, listed, read, refused, REPOSITORY, text } from "./support.js";

const belljar = new Belljar();
after(() => belljar.close());

const names = () => listed().map(({ name }) => name);

test("a named sandbox is the command line's too, and outlives its handle", async () => {
  {
    await using made = await belljar.create("dev", { label: { team: "a" }, env: { A: "1" } });
    await made.exec("echo kept >/tmp/k");
  }
  assert.ok(names().includes("dev"));
  await refused(belljar.create("dev"), "ALREADY_EXISTS");
  await refused(belljar.getOrCreate("dev", { env: { A: "2" } }), "CONFLICT", /update/);
  const { sandbox, created } = await belljar.getOrCreate("dev");
  assert.equal(created, false);
  assert.deepEqual(
    (await belljar.list({ label: "team=a" })).map(({ name }) => name),
    ["dev"],
  );
  assert.deepEqual(await belljar.list({ label: "team=b" }), []);

  await sandbox.update({ env: { A: "2" } });
  assert.equal((await sandbox.stop()).state, "stopped");
  assert.equal((await sandbox.start()).state, "running");
  assert.equal((await sandbox.exec("echo $A; cat /tmp/k")).stdout, "2\nkept\n");
  await sandbox.remove();
  await refused(sandbox.inspect(), "NOT_FOUND");
});

test("a new sandbox of an old name is not reached through the old one's connections", async () => {
  for (const round of ["1", "2"]) {
    const sandbox = await belljar.create("again", { env: { ROUND: round } });
    assert.equal(await text(await sandbox.interact("printf $ROUND")), round);
    assert.equal((await sandbox.code.run("return 1", { tools: {} })).result, 1);
    await sandbox.remove();
  }
});

test("a temporary sandbox goes with its scope, unless it holds changes", async () => {
  const workspace = folder();
  for (const [command, isKept] of [
    ["true", false],
    ["touch new", true],
  ] as const) {
    const sandbox = await belljar.temporary({ workspace, overlay: true });
    await sandbox.exec(command);
    await sandbox[Symbol.asyncDispose]();
    assert.equal(names().includes(sandbox.name), isKept);
  }
});

test("held changes are listed, discarded and applied", async () => {
  const workspace = folder({ a: "old\n" });
  await using sandbox = await belljar.temporary({ workspace, overlay: true });
  await sandbox.exec("echo new >a; touch b");
  assert.deepEqual(
    (await sandbox.changes.list()).map(({ change }) => change),
    ["modified", "added"],
  );
  assert.match(Buffer.from(await sandbox.changes.patch()).toString(), /-old\n\+new\n/);
  await refused(sandbox.remove(), "CONFLICT");
  assert.deepEqual([await sandbox.changes.commits(), await sandbox.changes.fetch()], [[], []]);
  assert.equal((await sandbox.changes.list({ path: "b" })).length, 1);
  assert.equal((await sandbox.changes.list({ path: ["a", "b"] })).length, 2);
  await refused(sandbox.changes.list({ path: [] }), "INVALID_ARGUMENT");
  const { digest, hunks } = await sandbox.changes.hunks();
  const first = { hunks: hunks.slice(0, 1).map(({ id }) => id), expect: digest, dry_run: true };
  assert.equal((await sandbox.changes.apply(first)).applied.length, 1);
  assert.equal((await sandbox.changes.apply({ dry_run: true })).applied.length, 2);
  const stale = await sandbox.changes.digest();
  await sandbox.changes.discard({ paths: ["b"] });
  await refused(sandbox.changes.apply({ expect: stale }), "CONFLICT");
  assert.equal(read(workspace, "a"), "old\n");
  await sandbox.changes.apply({ expect: await sandbox.changes.digest() });
  assert.deepEqual([read(workspace, "a"), existsSync(join(workspace, "b"))], ["new\n", false]);
  assert.equal((await sandbox.changes.undo()).restored.length, 1);
  assert.equal(read(workspace, "a"), "old\n");
  await sandbox.changes.undo({ redo: true });
  assert.deepEqual((await sandbox.changes.sync()).marked, []);
});

test("a checkpoint is restored, forked, replaced and removed", async () => {
  await using sandbox = await belljar.temporary();
  await sandbox.files.write("n", "1");
  await sandbox.checkpoint("saved");
  await sandbox.files.write("n", "2");
  await using fork = await belljar.temporary({ from: "saved" });
  await refused(sandbox.checkpoint("saved"), "ALREADY_EXISTS");
  await sandbox.checkpoint("saved", { replace: true });
  assert.equal(await fork.files.readText("n"), "1");
  const { kept_as } = await fork.restore("saved");
  assert.equal(await fork.files.readText("n"), "2");
  const undone = await fork.restore(kept_as);
  assert.equal(await fork.files.readText("n"), "1");
  for (const name of ["saved", kept_as, undone.kept_as]) await belljar.removeCheckpoint(name);
  assert.deepEqual(await belljar.checkpoints(), []);
});

test("a port is published and closed", async () => {
  await using sandbox = await belljar.temporary();
  await sandbox.files.write("page", "served");
  const server = await sandbox.processes.spawn("python3 -m http.server --bind 127.0.0.1 8000");
  await server.wait({ for_port: 8000 });
  const published = await sandbox.ports.publish(8000);
  assert.equal(await (await fetch(`${published.url}/page`)).text(), "served");
  assert.deepEqual(await sandbox.ports.list(), [published]);
  await sandbox.ports.close(8000);
  assert.deepEqual(await sandbox.ports.list(), []);
});

test("a session commits and pushes", async () => {
  const repo = folder({ a: "1\n" });
  const git = (...words: string[]) =>
    execFileSync("git", ["-C", repo, ...words], { encoding: "utf8" });
  git("init", "--quiet");
  git("add", "a");
  git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message", "first");

  const { session, files } = belljar.sandbox("task");
  await session.start({ repo, branch: "fix" });
  await files.write("a", "2\n");
  assert.equal((await session.commit({ message: "second" })).committed, true);
  assert.equal((await session.status()).ahead, 1);
  await session.push();
  assert.equal(git("show", "fix:a"), "2\n");
  await session.fetch();
  await session.sync();
  await refused(session.pr({ title: "A local repository has no API" }), "PR_FAILED");
  await session.retire({ delete: true });
  assert.ok(!names().includes("task"));
});

test("an app is deployed, rolled back, restarted and stopped", async () => {
  const { app } = belljar.sandbox("site");
  const command = "exec python3 -m http.server --bind 127.0.0.1 $PORT";
  const { url } = await app.deploy({ folder: folder({ page: "one" }), command });
  const page = async () => (await fetch(`${url}/page`)).text();
  await app.deploy({ folder: folder({ page: "two" }), command });
  assert.equal(await page(), "two");
  await app.rollback();
  await app.restart();
  assert.equal(await page(), "one");
  await app.stop();
  assert.equal((await app.status()).state, "stopped");
});

test("a worker is deployed from an archive, relaunched and cancelled", async () => {
  const archive = execFileSync("tar", ["-cz", "-C", join(REPOSITORY, "examples/worker"), "."]);
  const upload = await belljar.upload(archive);
  const { workers, processes } = belljar.sandbox("jobs");
  await workers.deploy("first", {
    upload,
    command: ["python3", "count_words.py"],
    input: Buffer.from("b a b"),
  });
  assert.equal((await workers.wait("first")).exit_code, 0);
  await workers.relaunch("first", "second");
  assert.equal(await text(processes.get("second").logs({ follow: true })), "2 b\n1 a\n");

  await workers.deploy("endless", { upload, command: "exec sleep 600" });
  await workers.cancel("endless");
  assert.equal((await workers.status("endless")).state, "cancelled");
  assert.equal((await workers.list()).length, 3);
  const error = await refused(
    workers.deploy("bad", { upload, command: "true", install: "echo why; exit 9" }),
    "INSTALL_FAILED",
  );
  assert.deepEqual([error.exit_code, error.output?.trim()], [9, "why"]);
});
