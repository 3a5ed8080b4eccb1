import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  FileNotFoundError,
  LocalFilesystem,
  PermissionError,
  type WorkspaceFilesystem,
  WorkspaceReadOnlyError,
} from "@mastra/core/workspace";
import { Belljar } from "belljar";
import { BelljarFilesystem, BelljarSandbox } from "belljar/mastra";

import { eventually, folder, listed, processesWith, read } from "../support.js";

function project() {
  const top = folder({
    secret: "no",
    "work/a.txt": "a",
    "work/src/b.ts": "b",
    "work/src/deep/c.md": "c",
  });
  const basePath = join(top, "work");
  symlinkSync("a.txt", join(basePath, "link"));
  symlinkSync("missing", join(basePath, "broken"));
  return { top, basePath };
}

const byName = (entries: { name: string }[]) =>
  entries.sort((a, b) => a.name.localeCompare(b.name));
const facts = ({
  name,
  path,
  type,
  mimeType,
}: Awaited<ReturnType<WorkspaceFilesystem["stat"]>>) => [name, path, type, mimeType];

const STEPS: ((files: WorkspaceFilesystem) => Promise<unknown>)[] = [
  (it) => it.readFile("a.txt"),
  (it) => it.readFile("./link", { encoding: "base64" }),
  (it) => it.readFile(join(it.basePath!, "src/../a.txt"), { encoding: "utf-8" }),
  (it) => it.readFile("missing"),
  (it) => it.readFile("src"),
  (it) => it.readFile("../secret"),
  (it) => it.readFile("/etc/passwd"),
  (it) => it.writeFile("new/it's é.bin", new Uint8Array([0, 255])),
  (it) => it.writeFile("a.txt", "x", { overwrite: false }),
  (it) => it.writeFile("none/x", "x", { recursive: false }),
  (it) => it.writeFile("a.txt", "x", { expectedMtime: new Date(0) }),
  (it) => it.writeFile("fresh", "x", { expectedMtime: new Date(0) }),
  async (it) => it.writeFile("a.txt", "A", { expectedMtime: (await it.stat("a.txt")).modifiedAt }),
  (it) => it.writeFile("../planted", "x"),
  (it) => it.appendFile("link", "+"),
  (it) => it.appendFile("logs/new", "1"),
  (it) => it.stat("src/b.ts").then(facts),
  (it) => it.stat("src").then(facts),
  (it) => it.stat("broken"),
  (it) => Promise.all(["", ".", "link", "broken", "missing/x"].map((path) => it.exists(path))),
  (it) => it.realpath!("link"),
  (it) => it.readdir(".").then(byName),
  (it) => it.readdir("src", { recursive: true, extension: [".md"] }).then(byName),
  (it) => it.readdir("src", { recursive: true, maxDepth: 0, extension: "ts" }).then(byName),
  (it) => it.readdir("missing"),
  (it) => it.readdir("a.txt"),
  (it) => it.mkdir("src"),
  (it) => it.mkdir("a.txt"),
  (it) => it.mkdir("x/y", { recursive: false }),
  (it) => it.mkdir("x/y"),
  (it) => it.copyFile("a.txt", "copies/a"),
  (it) => it.copyFile("src/b.ts", "copies/a", { overwrite: false }),
  (it) => it.copyFile("missing", "b"),
  (it) => it.copyFile("src", "lib"),
  (it) => it.copyFile("src", "lib", { recursive: true }),
  (it) => it.writeFile("lib/b.ts", "changed").then(() => it.deleteFile("lib/deep/c.md")),
  (it) => it.copyFile("src", "lib", { recursive: true, overwrite: false }),
  (it) => it.moveFile("copies/a", "moved/a"),
  (it) => it.moveFile("moved/a", "a.txt", { overwrite: false }),
  (it) => it.moveFile("missing", "b"),
  (it) => it.moveFile("a.txt", "../stolen"),
  (it) => it.deleteFile("link"),
  (it) => it.deleteFile("missing"),
  (it) => it.deleteFile("missing", { force: true }),
  (it) => it.deleteFile("src"),
  (it) => it.rmdir("src"),
  (it) => it.rmdir("a.txt"),
  (it) => it.rmdir("missing"),
  (it) => it.rmdir("missing", { force: true }),
  (it) => it.rmdir("x/y"),
  (it) => it.rmdir("src", { recursive: true }),
];

const answer = (work: Promise<unknown>) =>
  work.then(
    (value) =>
      JSON.stringify(value, (_, it) =>
        it?.constructor === Object ? Object.fromEntries(Object.entries(it).sort()) : it,
      ),
    (error: Error) => error.constructor,
  );

const KINDS = {
  "a host folder": (basePath: string) => new BelljarFilesystem({ basePath }),
  "a host folder with allowed paths": (basePath: string) =>
    new BelljarFilesystem({ basePath, allowedPaths: [folder()] }),
  "a sandbox": (workingDirectory: string) =>
    new BelljarFilesystem({ sandbox: new BelljarSandbox({ workingDirectory }) }),
};

for (const [kind, make] of Object.entries(KINDS)) {
  test(`on ${kind}, each answer and error is that of LocalFilesystem`, async () => {
    const [ours, theirs] = [project(), project()];
    const [belljar, local] = [make(ours.basePath), new LocalFilesystem(theirs)];
    for (const step of STEPS)
      assert.equal(await answer(step(belljar)), await answer(step(local)), String(step));
    execFileSync("diff", ["-r", "--no-dereference", ours.top, theirs.top], { stdio: "inherit" });
  });

  test(`on ${kind}, no link leads out`, async () => {
    const { top, basePath } = project();
    symlinkSync("/etc", join(basePath, "etc"));
    symlinkSync("../planted", join(basePath, "dangling"));
    const files = make(basePath);
    await assert.rejects(files.readFile("etc/passwd"), PermissionError);
    await assert.rejects(files.copyFile("etc/passwd", "copy"), PermissionError);
    await assert.rejects(files.writeFile("dangling", "x"), PermissionError);
    assert.ok(!existsSync(join(top, "planted")));
    await files.deleteFile("etc");
  });

  test(`on ${kind}, a base path that is a link works by either name`, async () => {
    const { top, basePath } = project();
    symlinkSync(basePath, join(top, "alias"));
    const files = make(join(top, "alias"));
    for (const path of ["a.txt", join(top, "alias/a.txt"), join(basePath, "a.txt")]) {
      assert.equal(await files.readFile(path, { encoding: "utf-8" }), "a");
    }
  });
}

test("allowed paths can be reached, linked to, moved to and taken away", async () => {
  const [{ basePath }, skills] = [project(), folder({ "SKILL.md": "skill" })];
  symlinkSync(skills, join(basePath, "skills"));
  const files = new BelljarFilesystem({ basePath });
  await assert.rejects(files.readFile("skills/SKILL.md"), PermissionError);
  files.setAllowedPaths((paths) => [...paths, skills]);
  assert.equal(String(await files.readFile("skills/SKILL.md")), "skill");
  await files.moveFile("src", join(skills, "src"));
  assert.deepEqual([read(skills, "src/deep/c.md"), await files.exists("src")], ["c", false]);
  files.setAllowedPaths([]);
  await assert.rejects(files.readFile(join(skills, "SKILL.md")), PermissionError);
});

test("readOnly refuses changes, and contained: false reaches the host", async () => {
  const { basePath } = project();
  const files = new BelljarFilesystem({ basePath, readOnly: true, contained: false });
  assert.equal(String(await files.readFile("../secret")), "no");
  await assert.rejects(files.writeFile("a.txt", "x"), WorkspaceReadOnlyError);
  await assert.rejects(files.rmdir("src", { recursive: true }), WorkspaceReadOnlyError);
});

test("its hooks run, its folder is made, and destroying it leaves the files", async () => {
  const [basePath, heard, before] = [join(folder(), "new"), [] as string[], listed().length];
  const files = new BelljarFilesystem({
    basePath,
    onInit: ({ filesystem }) => filesystem.writeFile("made", "by the hook"),
    onDestroy: () => void heard.push("destroy"),
  });
  await files._init();
  await files._destroy();
  assert.deepEqual(
    [read(basePath, "made"), heard, listed().length],
    ["by the hook", ["destroy"], before],
  );
});

test("a sandbox's filesystem has its held changes, its /tmp and not its hidden files", async () => {
  const workingDirectory = folder({ ".env": "KEY=1", "src/a": "a" });
  const sandbox = new BelljarSandbox({
    workingDirectory,
    options: { overlay: true, hide: [".env"] },
  });
  const files = sandbox.filesystem;
  await files.moveFile("src", "lib");
  await files.writeFile("/tmp/t", "t");
  assert.equal((await sandbox.executeCommand("cat lib/a /tmp/t")).stdout, "at");
  assert.equal(read(workingDirectory, "src/a"), "a");
  assert.equal(await files.readFile(".env", { encoding: "utf8" }), "");

  await assert.rejects(files.readFile("missing"), FileNotFoundError);
  await (await sandbox.handle()).remove({ force: true });
  assert.deepEqual([await files.exists("lib/a"), await files.exists("src/a")], [false, true]);
});

test("a host folder is reached again after the server has died", async () => {
  const binary = join(folder(), "belljar");
  symlinkSync(process.env.BELLJAR_BIN!, binary);
  await using client = new Belljar({ binary });
  const files = new BelljarFilesystem({ basePath: folder({ a: "" }), client });
  assert.ok(await files.exists("a"));
  const [server] = processesWith(`${binary} serve`);
  process.kill(Number(server), "SIGKILL");
  await eventually("it answered", () => files.exists("a").catch(() => false));
});
