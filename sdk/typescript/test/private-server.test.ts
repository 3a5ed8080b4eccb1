import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { Belljar } from "belljar";

import {
  BINARY,
  eventually,
  folder,
  listed,
  processesWith,
  refused,
  uniqueSleep,
} from "./support.js";

/** Runs a program whose temporary folder, and so whose server's socket, is its own. */
function program(source: string, env: NodeJS.ProcessEnv = {}) {
  const temporary = env.TMPDIR ?? folder();
  const prelude = `import { Belljar } from "belljar"; const belljar = new Belljar();`;
  const child = spawn(process.execPath, ["--input-type=module", "--eval", prelude + source], {
    env: { ...process.env, TMPDIR: temporary, ...env },
    stdio: ["ignore", "pipe", "inherit"],
    detached: true,
  });
  const line = once(createInterface(child.stdout), "line").then(([line]) => line as string);
  return { pid: child.pid!, temporary, line, closed: once(child, "close") };
}

function nothingIsLeft(temporary: string, sleep: string) {
  const left = () => [
    ...processesWith(temporary),
    ...processesWith(sleep),
    ...readdirSync(temporary),
    ...listed(),
  ];
  return eventually("the server, its socket and its sandbox had gone", () => left().length === 0);
}

const busy = (sleep: string) => `
  const sandbox = await belljar.temporary();
  await sandbox.processes.spawn("${sleep}");
  await (await sandbox.interact("true")).wait();
  await sandbox.code.run("return 1", { tools: {} });
  console.log((await sandbox.exec("echo ready")).stdout);`;

test("an idle client lets Node exit, and leaves nothing", async () => {
  const sleep = uniqueSleep();
  const { temporary, line, closed } = program(busy(sleep));
  assert.equal(await line, "ready");
  assert.deepEqual(await closed, [0, null]);
  await nothingIsLeft(temporary, sleep);
});

for (const signal of ["SIGKILL", "SIGINT"] as const) {
  test(`${signal} to Node's whole group leaves nothing`, async () => {
    const sleep = uniqueSleep();
    const { pid, temporary, line, closed } = program(
      `${busy(sleep)} await sandbox.exec("${sleep}");`,
    );
    await line;
    assert.deepEqual([readdirSync(temporary).length, listed().length], [1, 1]);
    process.kill(-pid, signal);
    assert.deepEqual(await closed, [null, signal]);
    await nothingIsLeft(temporary, sleep);
  });
}

test("a death while the server starts leaves nothing", async () => {
  const { temporary, closed } = program(
    `belljar.temporary(); setImmediate(() => process.kill(process.pid, "SIGKILL"));`,
  );
  assert.deepEqual(await closed, [null, "SIGKILL"]);
  await nothingIsLeft(temporary, uniqueSleep());
});

test("close waits for the server, and fails what is under way", async () => {
  const { line } = program(`
    const { readdirSync } = await import("node:fs");
    const child = await (await belljar.temporary()).interact("cat");
    await belljar.close();
    const codes = await Promise.all([child.wait(), belljar.list()].map((it) => it.catch(({ code }) => code)));
    console.log(JSON.stringify([...codes, readdirSync(process.env.TMPDIR)]));`);
  assert.deepEqual(JSON.parse(await line), ["PROVIDER_UNAVAILABLE", "PROVIDER_UNAVAILABLE", []]);
  assert.deepEqual(listed(), []);
});

test("a server that is killed is replaced, and a named sandbox is still there", async () => {
  const { temporary, line, closed } = program(`
    const sandbox = await belljar.create("lasting");
    const child = await sandbox.interact("cat");
    console.log("ready");
    await child.wait().catch(() => {});
    for (let isDone; !isDone; await new Promise((next) => setTimeout(next, 10))) {
      isDone = await sandbox.remove().then(() => true, ({ code }) => { if (code !== "PROVIDER_UNAVAILABLE") process.exit(1) });
    }`);
  await line;
  const [server] = processesWith(`serve --socket ${temporary}`);
  process.kill(Number(server), "SIGKILL");
  assert.deepEqual(await closed, [0, null]);
  await nothingIsLeft(temporary, uniqueSleep());
});

test("a temporary folder too long for a socket does no harm", async () => {
  const long = join(folder(), "x".repeat(120));
  mkdirSync(long);
  assert.match(await program("console.log(await belljar.version())", { TMPDIR: long }).line, /^\d/);
});

test("the binary is found on PATH, but not where a project's packages are", async () => {
  const planted = join(
    folder({ "node_modules/.bin/belljar": "#!/bin/sh\nexit 3" }),
    "node_modules/.bin",
  );
  chmodSync(join(planted, "belljar"), 0o755);
  const installed = folder();
  symlinkSync(BINARY, join(installed, "belljar"));
  const source = "console.log(await belljar.version().catch((error) => error.message))";
  assert.match(
    await program(source, { BELLJAR_BIN: "", PATH: `${planted}:${installed}` }).line,
    /^\d/,
  );
  assert.match(
    await program(source, { BELLJAR_BIN: "", PATH: planted }).line,
    /cannot find the belljar binary/,
  );
});

test("a server that cannot start says why", async () => {
  const binary = join(folder({ old: "#!/bin/sh\necho 'no such command' >&2; exit 2" }), "old");
  await refused(new Belljar({ binary }).list(), "PROVIDER_UNAVAILABLE", /cannot run .*EACCES/);
  chmodSync(binary, 0o755);
  await refused(new Belljar({ binary }).list(), "PROVIDER_UNAVAILABLE", /no such command/);
});

test("a state folder can be chosen", async () => {
  const home = join(folder(), "state");
  await using belljar = new Belljar({ home });
  await using sandbox = await belljar.temporary();
  assert.deepEqual([readdirSync(join(home, "sandboxes")), listed()], [[sandbox.name], []]);
});
