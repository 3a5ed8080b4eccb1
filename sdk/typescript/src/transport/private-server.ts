import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, isAbsolute, join, resolve } from "node:path";

import { BelljarError, unavailable } from "../error.js";
import type { Endpoint } from "./http.js";
import { errorIn } from "./json.js";

/** A socket's whole path must fit in 108 bytes. */
const LONGEST_FOLDER = 80;
const MOST_COMPLAINT = 1000;

/** A `belljar serve` that ends, and clears up, when this process does in any way. */
export class PrivateServer {
  readonly ready: Promise<Endpoint>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;

  constructor(options: { binary?: string; home?: string }, onExit: () => void) {
    const binary = options.binary || process.env.BELLJAR_BIN || findBinary();
    const parent = resolve(
      Buffer.byteLength(resolve(tmpdir())) > LONGEST_FOLDER ? "/tmp" : tmpdir(),
    );
    const folder = mkdtempSync(join(parent, "belljar-"));
    // The token is for a sandbox that is given the temporary folder, and so sees the socket.
    const endpoint = { socket: join(folder, "socket"), token: randomBytes(32).toString("hex") };
    const home = options.home === undefined ? {} : { BELLJAR_HOME: resolve(options.home) };
    const flags = ["--unrestricted", "--until-stdin-closes", "--json", "--log", "off"];
    const child = spawn(resolve(binary), ["serve", "--socket", endpoint.socket, ...flags], {
      env: { ...process.env, ...home, BELLJAR_TOKEN: endpoint.token },
      // It has to outlive a signal to this process's group, to clear up.
      detached: true,
    });
    this.#child = child;
    this.#exited = new Promise((exited) => {
      const finish = (): void => {
        rmSync(folder, { recursive: true, force: true });
        onExit();
        exited();
      };
      child.once("exit", finish).once("error", finish);
    });
    this.ready = announcement(child, binary).then(() => {
      child.unref();
      for (const pipe of [child.stdin, child.stdout, child.stderr]) (pipe as Socket).unref();
      return endpoint;
    });
  }

  async close(): Promise<void> {
    await this.ready.catch(() => {});
    this.#child.ref();
    this.#child.stdin.destroy();
    await this.#exited;
  }
}

/** Waits for the one line in which the server says that it listens, or why it does not. */
function announcement(child: ChildProcessWithoutNullStreams, binary: string): Promise<void> {
  return new Promise((listens, fails) => {
    let line = "";
    let complaint = "";
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      line += text;
      if (!line.includes("\n")) return;
      const error = errorIn(line);
      if (error) fails(error);
      else if (line.includes('"socket"')) listens();
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      complaint = (complaint + text).slice(0, MOST_COMPLAINT);
    });
    child.once("error", (cause) => fails(unavailable(`cannot run ${binary}`, cause)));
    child.once("close", (code, signal) => {
      const cause = complaint.trim().split("\n", 1).join() || (signal ?? `exit code ${code}`);
      fails(unavailable(`${binary} ended before it served`, cause));
    });
  });
}

function findBinary(): string {
  const found = (process.env.PATH ?? "")
    .split(delimiter)
    // Package managers put the project's own folders first, and a sandbox may be able to write those.
    .filter((folder) => isAbsolute(folder) && !folder.includes("/node_modules/.bin"))
    .map((folder) => join(folder, "belljar"))
    .find(isProgram);
  if (found) return found;
  throw new BelljarError({
    code: "PROVIDER_UNAVAILABLE",
    message: "cannot find the belljar binary",
    hint: "put it on PATH, name it in BELLJAR_BIN, or give the url of a server",
  });
}

function isProgram(path: string): boolean {
  try {
    const facts = statSync(path);
    return facts.isFile() && (facts.mode & 0o111) !== 0;
  } catch {
    return false;
  }
}
