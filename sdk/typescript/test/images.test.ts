import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { Belljar } from "belljar";

import { BINARY, folder, refused } from "./support.js";

test("an image is listed, described and removed by a name that has slashes", async () => {
  const name = "localhost/team/empty:1";
  const context = folder({ Dockerfile: "FROM scratch\nENV A=b\n" });
  execFileSync(BINARY, ["image", "build", "-t", name, context], { stdio: "pipe" });
  await using belljar = new Belljar();
  const image = await belljar.image(name);
  assert.deepEqual(image.config.env, ["A=b"]);
  assert.deepEqual(await belljar.images(), [image]);
  await belljar.removeImage(name);
  await refused(belljar.pullImage(name), "NOT_FOUND", /is not pulled/);
});
