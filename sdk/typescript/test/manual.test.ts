// Runs each example of the TypeScript and Mastra guides, and of examples/typescript. A comment after
// `console.log` is what it prints.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";

import { folder, KERNELS, read, serve, TOKEN } from "./support.js";

const server = await serve();
after(() => server.stop());

for (const source of ["manual", "typescript"].flatMap((it) =>
  readdirSync(it).map((name) => `${it}/${name}`),
)) {
  test(source, async () => {
    const expected = [...read(source).matchAll(/console\.log\(.*\); \/\/ (.*)/g)].map(
      ([, it]) => it,
    );
    assert.ok(expected.length > 0, "an example must show what it prints");
    const node = read(source).includes("@mastra") ? process.execPath : process.env.SYSTEM_NODE!;
    const kernels = read(source).includes(".interpreter") ? `${KERNELS}/bin:` : "";
    const PATH = kernels + process.env.PATH;
    const { stdout } = await promisify(execFile)(
      node,
      [resolve("built", source.replace(/ts$/, "js"))],
      {
        cwd: folder({ "project/notes.txt": "draft\n" }),
        env: { ...process.env, PATH, SANDBOX_SERVER: server.url, BELLJAR_TOKEN: TOKEN },
      },
    );
    assert.deepEqual(stdout.split("\n").filter(Boolean), expected);
  });
}
