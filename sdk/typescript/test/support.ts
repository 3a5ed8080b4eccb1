import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { get, type IncomingMessage } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text as textOf } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { BelljarError, type ErrorCode, type SandboxInfo } from "belljar";

export const BINARY = process.env.BELLJAR_BIN!;
export const REPOSITORY = process.env.REPOSITORY!;
export const KERNELS = process.env.BELLJAR_TEST_KERNELS!;
export const TOKEN = "a-token-for-these-tests-alone";

// Each test file is a process, with a state folder of its own.
const root = mkdtempSync(join(tmpdir(), "ts-"));
process.env.BELLJAR_HOME = join(root, "state");
delete process.env.BELLJAR_TOKEN;
process.once("exit", () => {
  for (const { name } of listed()) {
    // A temporary one may go by itself meanwhile.
    spawnSync(BINARY, ["rm", "--force", name]);
  }
  rmSync(root, { recursive: true, force: true, maxRetries: 5 });
});

/** The sandboxes as the command line sees them. */
export function listed(): SandboxInfo[] {
  return JSON.parse(execFileSync(BINARY, ["ls", "--json"], { encoding: "utf8" }));
}

/** A new host folder with these files. */
export function folder(files: Record<string, string> = {}) {
  const made = mkdtempSync(join(root, "f"));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(made, path)), { recursive: true });
    writeFileSync(join(made, path), text);
  }
  return made;
}

export const read = (...path: string[]) => readFileSync(join(...path), "utf8");

export async function refused(work: Promise<unknown>, code: ErrorCode, message = /./) {
  const error = await work.then(
    () => assert.fail(`it did not fail with ${code}`),
    (error) => error,
  );
  assert.ok(error instanceof BelljarError, error);
  assert.equal(error.code, code, error.message);
  assert.match(error.message, message);
  return error;
}

/** For what another process does in its own time, and does not announce. */
export async function eventually(what: string, holds: () => unknown) {
  for (const deadline = Date.now() + 60_000; !(await holds()); await sleep(20)) {
    assert.ok(Date.now() < deadline, `it never happened that ${what}`);
  }
}

/** The ids of the host's processes that have this text in their command line. */
export function processesWith(text: string) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return (
        /^\d+$/.test(pid) && read("/proc", pid, "cmdline").replaceAll("\0", " ").includes(text)
      );
    } catch {
      return false;
    }
  });
}

let sleeps = 0;
/** A command that no other test runs. */
export const uniqueSleep = () => `sleep 600.${process.pid}0${++sleeps}1`;

export async function text(events: AsyncIterable<object>) {
  const all = await Array.fromAsync(events);
  return Buffer.concat(
    all.flatMap((it) => ("data" in it ? [it.data as Uint8Array] : [])),
  ).toString();
}

/** A shared server on loopback, with the default policy unless it is given the text of one. */
export async function serve(address = "127.0.0.1:0", policy?: string) {
  const flags = ["--listen", address, "--json", "--log", "off"];
  if (policy) flags.push("--policy", join(folder({ "policy.toml": policy }), "policy.toml"));
  const server = spawn(BINARY, ["serve", ...flags], {
    env: { ...process.env, BELLJAR_TOKEN: TOKEN },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(server, "exit");
  const [line] = await once(createInterface(server.stdout), "line");
  const stop = async (signal: NodeJS.Signals = "SIGTERM") => {
    server.kill(signal);
    await exited;
  };
  return { url: JSON.parse(line).url as string, stop, [Symbol.asyncDispose]: () => stop() };
}

/** As `serve`, and it can be ended and started again at the same address. */
export async function restartable() {
  let server = await serve();
  const { url } = server;
  const restart = async (signal: NodeJS.Signals, meanwhile?: () => unknown) => {
    await server.stop(signal);
    await meanwhile?.();
    server = await serve(new URL(url).host);
  };
  return { url, restart, [Symbol.asyncDispose]: () => server.stop() };
}

/** Gets a preview's page from the server on loopback, whatever the preview's name resolves to. */
export async function visit(server: string, link: string) {
  const { host, pathname, search } = new URL(link);
  const request = get(server + pathname + search, { headers: { host }, agent: false });
  const [reply] = (await once(request, "response")) as [IncomingMessage];
  return { status: reply.statusCode, body: await textOf(reply) };
}

/** Answers every request on port 8000 with "hi". */
export const WEB_SERVER = "echo hi >index.html; exec python3 -m http.server --bind 127.0.0.1 8000";
