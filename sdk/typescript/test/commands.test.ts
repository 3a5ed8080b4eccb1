import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { getEventListeners } from "node:events";
import { after, test } from "node:test";

import { Belljar } from "belljar";

import { eventually, processesWith, refused, text, uniqueSleep } from "./support.js";

const belljar = new Belljar();
const sandbox = await belljar.temporary();
after(() => belljar.close());

const ODD = Buffer.from([97, 0, 98, 255, 99]);

test("a command is shell text or arguments, and its failure is a result", async () => {
  const failed = await sandbox.exec("echo $A $PWD; echo no >&2; exit 3", {
    env: { A: "a" },
    cwd: "/tmp",
  });
  assert.deepEqual(
    [failed.state, failed.exit_code, failed.stdout, failed.stderr],
    ["exited", 3, "a /tmp\n", "no\n"],
  );
  assert.equal((await sandbox.exec(["printf", "%s", `x!=y $z "q"`])).stdout, `x!=y $z "q"`);
  assert.equal((await sandbox.exec("sleep 60", { timeout: "50ms" })).state, "timed_out");
  assert.equal((await sandbox.exec("cat; echo done")).stdout, "done\n");
});

test("bytes go in and come out as they are", async () => {
  assert.deepEqual((await sandbox.exec("cat", { input: ODD, bytes: true })).stdout, ODD);
  assert.equal((await sandbox.exec("wc -c", { input: ODD })).stdout, "5\n");
  assert.equal((await sandbox.exec("cat", { input: "é\ud800" })).stdout, "é\ufffd");
  assert.equal(
    (await sandbox.exec("wc -c", { input: new Uint8Array(3 << 20) })).stdout,
    `${3 << 20}\n`,
  );
});

test("a stream has every byte, between the start and the end", async () => {
  const events = await Array.fromAsync(sandbox.stream("seq 700000; exit 3"));
  const [first, last] = [events[0], events.at(-1)!];
  assert.ok(first.type === "started" && last.type === "ended" && last.exit_code === 3);
  const hash = createHash("sha256");
  for (const event of events) if (event.type === "output") hash.update(event.data);
  assert.equal(`${hash.digest("hex")}  -\n`, (await sandbox.exec("seq 700000 | sha256sum")).stdout);
});

test("leaving a stream or disposing of a child ends the command", async () => {
  const sleep = uniqueSleep();
  for await (const event of sandbox.stream(`${sleep} & echo up; wait`))
    if (event.type === "output") break;
  await eventually("the stream's had ended", () => processesWith(sleep).length === 0);
  {
    await using child = await sandbox.interact(sleep);
    await eventually(`${child.id} was running`, () => processesWith(sleep).length > 0);
  }
  await eventually("the child had ended", () => processesWith(sleep).length === 0);
});

test("an abort rejects with its reason and ends the command", async () => {
  const ways = [
    (command: string, signal: AbortSignal) => sandbox.exec(command, { signal }),
    (command: string, signal: AbortSignal) => text(sandbox.stream(command, { signal })),
    async (command: string, signal: AbortSignal) =>
      text(await sandbox.interact(command, { signal })),
  ];
  for (const run of ways) {
    const [sleep, controller] = [uniqueSleep(), new AbortController()];
    await run("true", controller.signal);
    await eventually(
      "it let go of the signal",
      () => !getEventListeners(controller.signal, "abort").length,
    );

    const running = run(sleep, controller.signal);
    await eventually("it ran", () => processesWith(sleep).length > 0);
    controller.abort("enough");
    await assert.rejects(running, (reason) => reason === "enough");
    await eventually("it had ended", () => processesWith(sleep).length === 0);
    await assert.rejects(run("touch late", controller.signal), (reason) => reason === "enough");
  }
  await refused(sandbox.files.stat("late"), "NOT_FOUND");
});

test("a child is written to, and read by one loop after another", async () => {
  await using child = await sandbox.interact("cat; echo end");
  await child.write(ODD);
  for await (const { stream, data } of child) {
    assert.deepEqual([stream, data], ["stdout", ODD]);
    break;
  }
  const rest = text(child);
  await Promise.all([child.write("a".repeat(3 << 20)), child.write("b")]);
  child.closeStdin();
  assert.ok((await rest) === `${"a".repeat(3 << 20)}bend\n`);
  assert.equal((await child.wait()).exit_code, 0);
  await refused(child.write("more"), "INVALID_ARGUMENT", /closed/);
});

test("a child that has ended cannot write to the next", async () => {
  const first = await sandbox.interact("true");
  await first.wait();
  await using second = await sandbox.interact("cat");
  await refused(first.write("stray"), "CONFLICT");
  first.closeStdin();
  await first[Symbol.asyncDispose]();
  await second.write("own");
  second.closeStdin();
  assert.equal(await text(second), "own");
});

test("waiting without reading keeps the end of the output and counts the rest", async () => {
  const child = await sandbox.interact("head -c 20000000 /dev/zero; echo end");
  await child.wait();
  const chunks = await Array.fromAsync(child);
  const kept = Buffer.concat(chunks.map(({ data }) => data));
  assert.ok(kept.length <= 2 ** 20 && kept.toString().endsWith("end\n"));
  assert.equal(chunks[0].dropped_bytes + kept.length, 20000004);
});

test("a child is killed though its output is not read and its input is blocked", async () => {
  const child = await sandbox.interact("yes");
  child.write(new Uint8Array(8 << 20)).catch(() => {});
  for await (const { data } of child) {
    assert.ok(data.length > 0);
    assert.equal((await child.kill()).state, "cancelled");
    break;
  }
  assert.equal((await sandbox.interact("true").then((next) => next.wait())).exit_code, 0);
});

test("a terminal has a size that can change, and takes signals", async () => {
  const script = "trap 'exit 7' USR1; stty size; read; stty size; while :; do sleep 1; done";
  await using child = await sandbox.interact(script, { terminal: { rows: 10, columns: 20 } });
  const until = async (wanted: string) => {
    let seen = "";
    for await (const { data } of child) if ((seen += Buffer.from(data)).includes(wanted)) return;
    assert.fail(`${wanted} is not in ${seen}`);
  };
  await until("10 20");
  child.resize({ rows: 30, columns: 40 });
  await child.write("\n");
  await until("30 40");
  await child.signal("SIGUSR1");
  assert.equal((await child.wait()).exit_code, 7);
});

test("many commands at once each get their own output", async () => {
  const numbers = Array.from({ length: 45 }, (_, n) => n);
  const outputs = numbers.map(async (n) => {
    if (n % 3 === 0) return (await sandbox.exec(`printf ${n}`)).stdout;
    return text(
      n % 3 === 1 ? sandbox.stream(`printf ${n}`) : await sandbox.interact(`printf ${n}`),
    );
  });
  assert.deepEqual(await Promise.all(outputs), numbers.map(String));
});

test("a background process takes input, and outlives a wait and a reader", async () => {
  const process = await sandbox.processes.spawn("echo up; cat; exit 4", { stdin: true });
  assert.equal((await process.wait({ for_text: "up" })).state, "running");
  await refused(process.wait({ timeout: "20ms" }), "TIMEOUT");
  for await (const event of process.logs({ follow: true })) if (event.type === "output") break;
  assert.ok(
    (await sandbox.processes.list()).some(
      ({ id, state }) => id === process.id && state === "running",
    ),
  );

  await process.write("more", { close: true });
  assert.equal(await text(sandbox.processes.get(process.id).logs({ follow: true })), "up\nmore");
  assert.equal(await text(process.logs({ stdout_offset: 3 })), "more");
  assert.equal((await process.inspect()).exit_code, 4);
});

test("a background process is resized, signalled and killed", async () => {
  const terminal = { rows: 1, columns: 2 };
  const process = await sandbox.processes.spawn(
    "trap 'stty size' USR1; echo up; while :; do sleep 1; done",
    { terminal },
  );
  await process.wait({ for_text: "up" });
  await process.resize({ rows: 5, columns: 6 });
  await process.signal("SIGUSR1");
  await process.wait({ for_text: "5 6" });
  assert.equal((await process.kill()).state, "cancelled");
});

test("every way to run a command reports the same refusals", async () => {
  await using mute = await belljar.temporary({ provider: "files" });
  const error = await refused(mute.exec("true"), "FEATURE_NOT_SUPPORTED");
  assert.deepEqual([error.provider, error.capability], ["files", "exec"]);
  await refused(text(mute.stream("true")), "FEATURE_NOT_SUPPORTED");
  await refused(mute.interact("true"), "FEATURE_NOT_SUPPORTED");

  for (const name of ["nobody", "a/b", "..", ""]) {
    const code = name === "nobody" ? "NOT_FOUND" : "INVALID_ARGUMENT";
    await refused(belljar.sandbox(name).exec("true"), code);
    await refused(belljar.sandbox(name).interact("true"), code);
  }
  await refused(
    sandbox.interact("true", { timeout: "soon" }),
    "INVALID_ARGUMENT",
    /expected a time/,
  );
  await refused(sandbox.exec("true", { timeout: NaN }), "INVALID_ARGUMENT", /timeout is NaN/);
});
