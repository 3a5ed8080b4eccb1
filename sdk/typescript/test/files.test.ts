import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { after, test } from "node:test";

import { Belljar } from "belljar";

import { refused } from "./support.js";

const belljar = new Belljar();
const sandbox = await belljar.temporary();
const { files } = sandbox;
after(() => belljar.close());

test("an awkward name and every byte are kept", async () => {
  const [folder, name] = ["my dir", "it's é+%20&a=#?\n.txt"];
  const bytes = Buffer.from(Array.from({ length: 256 }, (_, n) => n));
  await files.write(`${folder}/${name}`, bytes, { mode: 0o750 });
  assert.deepEqual(await files.read(`${folder}/${name}`), bytes);
  assert.deepEqual(await files.read(`${folder}/${name}`, { offset: 255 }), Buffer.from([255]));
  const [entry] = await files.list(folder);
  assert.deepEqual([entry.name, entry.kind, entry.size, entry.mode], [name, "file", 256, 0o750]);
});

test("files are appended to, copied, renamed and removed", async () => {
  await files.write("a/one", "\ufeff1\r\n");
  await files.write("a/one", "2", { append: true });
  await refused(files.write("a/one", "", { create_new: true }), "ALREADY_EXISTS");
  await files.mkdir("a/empty");
  await sandbox.exec("ln -s one a/link");
  await files.copy("a", "b");
  await files.rename("b", "c");
  assert.equal(await files.readText("c/link"), "1\r\n2");
  assert.equal((await files.stat("c/link", { follow: false })).target, "one");
  assert.equal(await files.realPath("c/link"), "/workspace/c/one");
  await refused(files.remove("c"), "CONFLICT");
  await files.remove("c", { recursive: true });
  await refused(files.stat("c"), "NOT_FOUND");
});

test("a large file streams both ways", async () => {
  const [sent, received] = [createHash("sha256"), createHash("sha256")];
  async function* source() {
    for (let n = 0; n < 40; n++) {
      const piece = randomBytes(1 << 20);
      sent.update(piece);
      yield piece;
    }
  }
  await files.write("large", source());
  for await (const piece of files.stream("large")) received.update(piece);
  assert.equal(received.digest("hex"), sent.digest("hex"));

  const controller = new AbortController();
  await assert.rejects(
    async () => {
      for await (const piece of files.stream("large", { signal: controller.signal }))
        controller.abort(piece.length > 0);
    },
    (reason) => reason === true,
  );
});

test("a source that fails or is aborted leaves the old file", async () => {
  await files.write("kept", "old");
  const controller = new AbortController();
  const failure = new Error("the source broke");
  async function* source(interrupt: () => void) {
    yield new Uint8Array(1 << 20);
    interrupt();
    yield new Uint8Array(1);
  }
  await assert.rejects(
    files.write(
      "kept",
      source(() => {
        throw failure;
      }),
    ),
    failure,
  );
  await assert.rejects(
    files.write(
      "kept",
      source(() => controller.abort(failure)),
      { signal: controller.signal },
    ),
    failure,
  );
  assert.equal(await files.readText("kept"), "old");
});

test("the refusal of a large write is not lost", async () => {
  for (let round = 0; round < 5; round++) {
    await refused(
      files.write("/usr/large", new Uint8Array(32 << 20)),
      "PERMISSION_DENIED",
      /\/usr\/large/,
    );
  }
});
