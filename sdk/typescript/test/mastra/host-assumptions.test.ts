import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { test } from "node:test";

import { createCodeMode } from "@mastra/core/tools";
import { Workspace } from "@mastra/core/workspace";
import { BelljarFilesystem, BelljarSandbox } from "belljar/mastra";

import { folder, REPOSITORY } from "../support.js";

const sandbox = new BelljarSandbox();

test("a real language server gives diagnostics", async () => {
  const project = folder({ "tsconfig.json": "{}", "a.ts": "" });
  const readOnlyPaths = [join(REPOSITORY, "node_modules"), dirname(dirname(process.execPath))];
  const server = join(REPOSITORY, "node_modules/.bin/typescript-language-server");
  const workspace = new Workspace({
    filesystem: new BelljarFilesystem({ basePath: project }),
    sandbox: new BelljarSandbox({ workingDirectory: project, nativeSandbox: { readOnlyPaths } }),
    lsp: {
      root: project,
      binaryOverrides: { typescript: `${process.execPath} ${server} --stdio` },
      disableServers: ["eslint"],
      initTimeout: 120_000,
      diagnosticTimeout: 120_000,
    },
  });
  try {
    let found: { message: string }[] | null = null;
    // A busy server may first report that the syntax is right.
    for (let tries = 0; !found?.length && tries < 20; tries++) {
      found = await workspace.lsp!.getDiagnostics(join(project, "a.ts"), 'const n: number = "";');
    }
    assert.match(found![0].message, /not assignable/);
  } finally {
    await workspace.destroy();
  }
});

test("only this process's id, in a language server's first message, is changed", async () => {
  const message = (processId: number | null) => {
    const body = JSON.stringify({ id: 0, method: "initialize", params: { processId, root: "é" } });
    return [`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n`, body];
  };
  const echoed = async (writes: string[]) => {
    const handle = await sandbox.processes.spawn("cat");
    for (const text of writes) await handle.sendStdin(text);
    await handle.closeStdin();
    return (await handle.wait()).stdout;
  };
  const own = message(process.pid);
  assert.equal(await echoed([...own, ...own]), [...message(null), ...own].join(""));
  for (const writes of [message(process.pid + 1), [own[0]], [own[0], "a", "b"]]) {
    assert.equal(await echoed(writes), writes.join(""));
  }
});

test("sh knows a signal by name, and counts a file's size in blocks of 512 bytes", async () => {
  const script = "kill -l XCPU; kill -l NONE || ulimit -f 1; head -c 999 /dev/zero >f; wc -c <f";
  const { stdout, command } = await sandbox.executeCommand("sh", ["-c", script]);
  assert.deepEqual([stdout, command], ["24\n512\n", `sh -c '${script}'`]);
});

test("a worker's limits can be set there, and not raised again", async () => {
  for (const flag of ["-t", "-v", "-f", "-n"]) {
    const [limit, more] = flag === "-v" ? [500_000, 500_001] : [60, 61];
    const script = `kill -l XFSZ >/dev/null && ulimit -S ${flag} ${limit} && ulimit -H ${flag} ${limit}
      ulimit -H ${flag} ${more} || ulimit -H ${flag}`;
    assert.equal((await sandbox.executeCommand("sh", ["-c", script])).stdout, `${limit}\n`);
  }
});

test("Mastra's own Code Mode names the import that works", async () => {
  const { tool } = createCodeMode({ tools: {}, sandbox });
  await assert.rejects(
    tool.execute!({ code: "return 1" }, {} as never),
    /import createCodeMode from "belljar\/mastra"/,
  );
});
