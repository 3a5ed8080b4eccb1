import {
  type CommandOptions,
  type CommandResult,
  type ProcessHandle,
  type ProcessInfo,
  SandboxProcessManager,
  type SpawnProcessOptions,
} from "@mastra/core/workspace";

import type { Child } from "../child.js";
import { ignoring } from "../error.js";
import type { Process } from "../processes.js";
import type { CommandEvent } from "../types.js";
import { BelljarProcessHandle } from "./process-handle.js";
import { exitStatus, isRunning } from "./outcome.js";
import type { BelljarSandbox } from "./sandbox.js";

const KILLED = 137;

/** The sandbox's own processes, so those of an earlier run of this program are found too. */
export class BelljarProcessManager extends SandboxProcessManager<BelljarSandbox> {
  readonly #encoding: string;

  constructor(encoding = "utf-8") {
    super();
    this.#encoding = new TextDecoder(encoding).encoding;
  }

  override async spawn(command: string, options: SpawnProcessOptions = {}): Promise<ProcessHandle> {
    const { processes } = await this.sandbox.handle();
    const stdin = options.stdinMode !== "ignore";
    return this.#track(
      await processes.spawn(command, { ...this.#translate(options), stdin }),
      options,
    );
  }

  override async list(): Promise<ProcessInfo[]> {
    const all = await (await this.sandbox.handle()).processes.list();
    return all
      .filter(({ id }) => !this._dismissed.has(id))
      .map((info) => ({
        pid: info.id,
        command: this._tracked.get(info.id)?.command ?? shellText(info.command),
        running: isRunning(info),
        exitCode: isRunning(info) ? undefined : exitStatus(info),
      }));
  }

  override async get(pid: string): Promise<ProcessHandle | undefined> {
    if (this._tracked.has(pid)) return this._tracked.get(pid);
    const process = (await this.sandbox.handle()).processes.get(pid);
    const info = await process.inspect().catch(ignoring("NOT_FOUND", "INVALID_ARGUMENT"));
    if (!info) return undefined;
    const handle = this._tracked.get(pid) ?? this.#track(process);
    handle.command = shellText(info.command);
    if (!isRunning(info)) await handle.wait();
    return handle;
  }

  /** @internal Runs a command to its end. Unlike `spawn`, it takes one round trip and keeps no log. */
  async run(command: string, options: CommandOptions): Promise<CommandResult> {
    const sandbox = await this.sandbox.handle();
    const { abortSignal } = options;
    if (abortSignal?.aborted) {
      return {
        success: false,
        exitCode: KILLED,
        stdout: "",
        stderr: "",
        executionTimeMs: 0,
        killed: true,
      };
    }
    await using child = await sandbox.interact(command, {
      ...this.#translate(options),
      stdin: false,
    });
    const process = sandbox.processes.get(child.id);
    const handle: ProcessHandle = new BelljarProcessHandle(
      process,
      eventsOf(child),
      this.#encoding,
      options,
    );
    return await handle.wait({ abortSignal });
  }

  #track(process: Process, options?: SpawnProcessOptions): ProcessHandle {
    const handle = new BelljarProcessHandle(
      process,
      process.logs({ follow: true }),
      this.#encoding,
      options,
    );
    this._tracked.set(handle.pid, handle);
    // The process may outlive the connection, and `get` then makes another.
    handle.wait().catch(() => this._tracked.delete(handle.pid));
    return handle;
  }

  #translate({ cwd, env = {}, timeout }: CommandOptions): {
    cwd?: string;
    env: Record<string, string>;
    timeout?: string;
  } {
    const variables = Object.entries(env).filter(
      (pair): pair is [string, string] => pair[1] !== undefined,
    );
    return {
      cwd: cwd ? this.sandbox.folderInside(cwd) : undefined,
      env: Object.fromEntries(variables),
      timeout: duration(timeout),
    };
  }
}

async function* eventsOf(child: Child): AsyncGenerator<CommandEvent> {
  for await (const { stream, data } of child) yield { type: "output", stream, data };
  yield { type: "ended", ...(await child.wait()) };
}

/** Mastra counts milliseconds, and takes 0 to mean no limit. */
export function duration(ms: number | undefined): string | undefined {
  return ms && ms !== Infinity ? `${Math.ceil(ms)}ms` : undefined;
}

export function quote(word: string): string {
  return /^[\w./:@=-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** The server describes shell text as a single word. */
function shellText(words: string[]): string {
  return words.length === 1 ? words[0]! : words.map(quote).join(" ");
}
