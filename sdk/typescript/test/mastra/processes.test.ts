import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";

import { BelljarSandbox } from "belljar/mastra";

import { processesWith, uniqueSleep } from "../support.js";

const sandbox = new BelljarSandbox();
const { processes } = sandbox;
after(() => sandbox.destroy());

test("arguments stay text, and stdin is closed", async () => {
  const words = ["", "a b", "it's", "$HOME", "*", "\n"];
  const result = await sandbox.executeCommand("cat; printf '[%s]'", words);
  assert.deepEqual([result.success, result.stdout], [true, words.map((it) => `[${it}]`).join("")]);
});

test("each way to end has the exit code of a shell", async () => {
  for (const [command, exitCode, killed] of [
    ["exit 3", 3, false],
    ["no-such-program", 127, false],
    ["kill -SEGV $$", 139, true],
  ] as const) {
    const result = await sandbox.executeCommand(command);
    assert.deepEqual([result.success, result.exitCode, result.killed], [false, exitCode, killed]);
  }
});

test("the sandbox's timeout ends a whole tree, and 0 turns it off", async () => {
  const [hasty, sleep] = [new BelljarSandbox({ timeout: 100 }), uniqueSleep()];
  const result = await hasty.executeCommand(`setsid ${sleep} & wait`);
  assert.deepEqual(
    [result.timedOut, result.exitCode, result.stderr],
    [true, 124, "belljar: the command timed out\n"],
  );
  assert.deepEqual(processesWith(sleep), []);
  assert.equal((await hasty.executeCommand("sleep 0.3", [], { timeout: 0 })).success, true);
});

test("an abort kills the command and keeps its output", async () => {
  const controller = new AbortController();
  const options = { abortSignal: controller.signal, onStdout: () => controller.abort() };
  const result = await sandbox.executeCommand("echo begun; sleep 600", [], options);
  assert.deepEqual([result.killed, result.exitCode, result.stdout], [true, 137, "begun\n"]);
  assert.equal((await sandbox.executeCommand("touch late", [], options)).killed, true);
  assert.equal(await sandbox.filesystem.exists("late"), false);
});

test("callbacks get everything, and the result keeps the end", async () => {
  let length = 0;
  const options = { maxRetainedBytes: 4, onStdout: (text: string) => (length += text.length) };
  const result = await sandbox.executeCommand("head -c 3000000 /dev/zero; echo end", [], options);
  assert.deepEqual([length, result.stdout, result.stdoutDroppedBytes], [3000004, "end\n", 3000000]);
});

test("output is decoded across its pieces, in the chosen encoding", async () => {
  assert.equal(
    (await sandbox.executeCommand(String.raw`printf '\360\237'; sleep .1; printf '\230\200'`))
      .stdout,
    "😀",
  );
  const latin = new BelljarSandbox({ outputEncoding: "latin1" });
  assert.equal((await latin.executeCommand(String.raw`printf 'caf\351'`)).stdout, "café");
});

test("a model is told of a host that was denied", async () => {
  const guarded = new BelljarSandbox({ options: { allow_host: ["allowed.example"] } });
  const { stderr } = await guarded.executeCommand("printf no >&2; getent hosts denied.example");
  assert.match(stderr, /^no\nbelljar: the sandbox denied access to denied\.example/);
  assert.match(guarded.getInstructions(), /reaches only allowed\.example/);
});

test("a process takes its input in order, also as a stream", async () => {
  sandbox.setEnv(() => ({ A: "a" }));
  const handle = await processes.spawn("echo $A; cat");
  const read = text(handle.reader);
  const numbers = Array.from({ length: 20 }, (_, n) => `${n},`);
  await Promise.all(numbers.map((it) => handle.sendStdin(it)));
  handle.writer.end("end");
  assert.equal(await read, `a\n${numbers.join("")}end`);
  assert.equal(handle.exitCode, 0);
  await assert.rejects(handle.sendStdin("late"));
  assert.equal(await processes.kill(handle.pid), false);
});

test("another run of the program finds, reads and kills a process", async () => {
  const first = new BelljarSandbox({ id: "shared" });
  const running = await first.processes.spawn("echo up; sleep 600", { stdinMode: "ignore" });
  const done = await first.processes.spawn("echo done; exit 2");
  await done.wait();
  await first.executeCommand("true");

  const second = new BelljarSandbox({ id: "shared" });
  assert.deepEqual(await second.processes.list(), [
    { pid: running.pid, command: "echo up; sleep 600", running: true, exitCode: undefined },
    { pid: done.pid, command: "echo done; exit 2", running: false, exitCode: 2 },
  ]);
  assert.equal((await second.processes.get(done.pid))?.stdout, "done\n");
  assert.equal(await second.processes.kill(running.pid), true);
  assert.deepEqual([(await running.wait()).exitCode, await second.processes.list()], [137, []]);
  for (const pid of ["p999", "not a pid", ""])
    assert.equal(await second.processes.get(pid), undefined);
});

test("what a command leaves running can be found and killed", async () => {
  const sleep = uniqueSleep();
  assert.equal((await sandbox.executeCommand(`setsid ${sleep} & echo up`)).stdout, "up\n");
  const [left] = (await processes.list()).filter(({ running }) => running);
  assert.equal(await processes.kill(left.pid), true);
  assert.deepEqual(processesWith(sleep), []);
});

test("a stop ends the processes that are waited for", async () => {
  const handle = await processes.spawn("sleep 600");
  await sandbox.stop();
  assert.equal((await handle.wait()).killed, true);
});
