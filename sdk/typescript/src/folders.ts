import { once } from "node:events";
import { mkdir, readdir } from "node:fs/promises";
import { dirname, isAbsolute, join } from "node:path";

import type { ReadEntry } from "tar";

import { BelljarError, ignoring } from "./error.js";
import type { Sandbox } from "./sandbox.js";
import type { Abortable, Outcome } from "./types.js";

const MOST_COMPLAINT = 1000;

/** Carries whole folders between this process's machine and a sandbox that has `tar`. */
export class Folders {
  readonly #sandbox: Sandbox;

  /** @internal */
  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  /** Copies what is in `from` into `to`, which is made if need be. Files there are replaced. */
  async upload(from: string, to: string, { signal }: Abortable = {}): Promise<void> {
    // So that a missing folder fails before anything is made.
    await readdir(from);
    const { create } = await import("tar");
    const unpack = 'mkdir -p -- "$1" && cd -- "$1" && exec tar -xof -';
    await using child = await this.#sandbox.interact(["sh", "-c", unpack, "sh", to], { signal });
    const send = async (): Promise<void> => {
      for await (const piece of create({ cwd: from, strict: true }, ["."]))
        await child.write(piece);
    };
    let complaint = "";
    const listen = async (): Promise<void> => {
      for await (const { data } of child) complaint = extended(complaint, data);
    };
    // If `tar` has ended early, it says why.
    const sent = send().catch(ignoring("CONFLICT"));
    await Promise.all([sent.then(() => child.closeStdin()), listen()]);
    check(await child.wait(), `upload to ${to}`, complaint);
  }

  /** Fills a new or empty folder. Returns what it left out: links that lead out of it, and devices. */
  async download(from: string, to: string, { signal }: Abortable = {}): Promise<string[]> {
    await mkdir(to, { recursive: true });
    if ((await readdir(to)).length > 0) {
      throw new BelljarError({ code: "ALREADY_EXISTS", message: `${to} is not empty` });
    }
    const { extract } = await import("tar");
    const leftOut: string[] = [];
    const unpack = extract({
      cwd: to,
      strict: true,
      preserveOwner: false,
      filter: (path, entry) => {
        // The sandbox chose the mode, and must not get a set-user-id program on this machine.
        entry.mode = (entry.mode ?? 0o644) & 0o777;
        if (isHarmless(entry as ReadEntry)) return true;
        leftOut.push(join(path));
        return false;
      },
    });
    // It is not a stream of Node's, and `pipeline` can miss its end.
    const closed = once(unpack, "close");
    closed.catch(() => {});
    for await (const piece of this.#archive(from, signal)) {
      if (!unpack.write(Buffer.from(piece))) await Promise.race([once(unpack, "drain"), closed]);
    }
    unpack.end();
    await closed;
    return leftOut;
  }

  async *#archive(folder: string, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
    let complaint = "";
    const pack = ["tar", "-cf", "-", "-C", folder, "."];
    for await (const event of this.#sandbox.stream(pack, { signal })) {
      if (event.type === "ended") check(event, `download ${folder}`, complaint);
      else if (event.type !== "output") continue;
      else if (event.stream === "stdout") yield event.data;
      else complaint = extended(complaint, event.data);
    }
  }
}

function isHarmless({ type, path, linkpath = "" }: ReadEntry): boolean {
  if (type !== "SymbolicLink") return ["File", "Directory", "Link"].includes(type);
  // After a name, which may be another link, `..` could lead anywhere.
  const climbsLate = linkpath
    .replace(/^(\.\.?(\/+|$))*/, "")
    .split("/")
    .includes("..");
  const leaves = /^\.\.(\/|$)/.test(join(dirname(path), linkpath));
  return !isAbsolute(linkpath) && !climbsLate && !leaves;
}

function extended(complaint: string, data: Uint8Array): string {
  return (complaint + new TextDecoder().decode(data)).slice(0, MOST_COMPLAINT);
}

function check({ state, exit_code }: Outcome, action: string, complaint: string): void {
  if (exit_code === 0) return;
  const message = `cannot ${action}: ${complaint.trim() || `tar ended as ${state}`}`;
  throw new BelljarError({ code: "IO_ERROR", message });
}
