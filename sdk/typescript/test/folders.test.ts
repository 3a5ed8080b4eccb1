import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { chmodSync, readdirSync, readlinkSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { Belljar } from "belljar";

import { folder, read, refused } from "./support.js";

const belljar = new Belljar();
const sandbox = await belljar.temporary();
after(() => belljar.close());

test("a folder goes in and comes back, with its modes, links and odd names", async () => {
  const [big, odd] = [randomBytes(2 << 20).toString("hex"), `-é $x\n${"n".repeat(150)}`];
  const source = folder({ "bin/run": "#!/bin/sh\necho ran", big, [odd]: "odd" });
  chmodSync(join(source, "bin/run"), 0o755);
  symlinkSync("../big", join(source, "bin/link"));
  await sandbox.folders.upload(source, "-a b/c");
  assert.equal((await sandbox.exec(["./-a b/c/bin/run"])).stdout, "ran\n");

  const copy = join(folder(), "new");
  assert.deepEqual(await sandbox.folders.download("-a b/c", copy), []);
  assert.ok(read(copy, "big") === big);
  assert.deepEqual([read(copy, odd), readlinkSync(join(copy, "bin/link"))], ["odd", "../big"]);
  assert.ok(statSync(join(copy, "bin/run")).mode & 0o100);
});

test("a download brings nothing that reaches beyond its folder", async () => {
  const workspace = folder({ "out/f": "" });
  await using sandbox = await belljar.temporary({ workspace });
  const made = await sandbox.exec(`set -e; cd out; mkdir d; ln f hard
    mkfifo pipe; ln -s /etc abs; ln -s ../x up; ln -s .. d/top; ln -s d/top/.. round`);
  assert.equal(made.exit_code, 0, made.stderr);
  chmodSync(join(workspace, "out/f"), 0o4755);
  const copy = folder();
  const leftOut = await sandbox.folders.download("out", copy);
  assert.deepEqual(leftOut.toSorted(), ["abs", "pipe", "round", "up"]);
  assert.deepEqual(readdirSync(copy), ["d", "f", "hard"]);
  assert.equal(statSync(join(copy, "f")).mode & 0o7000, 0);
});

test("a transfer that cannot be made says why, and replaces nothing here", async () => {
  const full = folder({ own: "x".repeat(4 << 20) });
  await refused(sandbox.folders.download(".", full), "ALREADY_EXISTS", /not empty/);
  await refused(sandbox.folders.download("none", folder()), "IO_ERROR", /No such file/);
  await refused(sandbox.folders.upload(full, "/usr/new"), "IO_ERROR", /Read-only/);
  await assert.rejects(sandbox.folders.upload(join(full, "none"), "x"), { code: "ENOENT" });
});
