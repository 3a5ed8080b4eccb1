import {
  type CommandOptions,
  type CommandResult,
  type ProcessHandle,
  type ProcessInfo,
  SandboxProcessManager,
  type SpawnProcessOptions,
} from "@mastra/core/workspace";

import type { Belljar } from "../belljar.js";
import type { Child } from "../child.js";
import { ignoring } from "../error.js";
import type { Process } from "../processes.js";
import type { CommandEvent, ProcessInfo as Described } from "../types.js";
import { explainingCodeMode } from "./host-assumptions.js";
import { BelljarProcessHandle } from "./process-handle.js";
import { followLog } from "./process-log.js";
import { exitStatus, isRunning } from "./outcome.js";
import type { BelljarSandbox } from "./sandbox.js";

const KILLED = 137;

/** Each has a connection, so all the instances that look at a running process share one handle. */
const found = new WeakMap<Belljar, Map<string, Promise<ProcessHandle>>>();

/** The sandbox's own processes, so those of an earlier run of this program are found too. */
export class BelljarProcessManager extends SandboxProcessManager<BelljarSandbox> {
  readonly #client: Belljar;
  readonly #encoding: string;

  constructor(client: Belljar, encoding = "utf-8") {
    super();
    this.#client = client;
    this.#encoding = new TextDecoder(encoding).encoding;
  }

  override async spawn(command: string, options: SpawnProcessOptions = {}): Promise<ProcessHandle> {
    const stdin = options.stdinMode !== "ignore";
    const process = await this.sandbox.current.processes
      .spawn(command, { ...this.#translate(options), stdin })
      .catch(explainingCodeMode(options.cwd));
    const events = followLog(this.#client, process);
    const handle = new BelljarProcessHandle(process, events, this.#encoding, options);
    this._tracked.set(handle.pid, handle);
    // The process may outlive a long outage, and `get` then makes another.
    handle.wait().catch(() => this._tracked.delete(handle.pid));
    return handle;
  }

  override async list(): Promise<ProcessInfo[]> {
    const all = await this.sandbox.current.processes.list();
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
    const process = this.sandbox.current.processes.get(pid);
    const info = await process.inspect().catch(ignoring("NOT_FOUND", "INVALID_ARGUMENT"));
    if (!info) return undefined;
    const handle = await this.#join(process, info);
    if (!isRunning(info)) await handle.wait();
    return handle;
  }

  /** @internal For a new sandbox, whose processes take the same ids again. */
  forget(): void {
    this._tracked.clear();
    this._dismissed.clear();
  }

  /** @internal Runs a command to its end. Unlike `spawn`, it takes one round trip and keeps no log. */
  async run(command: string, options: CommandOptions): Promise<CommandResult> {
    const sandbox = this.sandbox.current;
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

  /** A handle that has the output so far. */
  #join(process: Process, { command, started_at_ms }: Described): Promise<ProcessHandle> {
    const handles = found.get(this.#client) ?? new Map<string, Promise<ProcessHandle>>();
    found.set(this.#client, handles);
    const key = [this.sandbox.current.name, process.id, started_at_ms, this.#encoding].join();
    const joined =
      handles.get(key) ??
      new Promise<ProcessHandle>((resolve, reject) => {
        const events = followLog(this.#client, process, () => resolve(handle));
        const handle = new BelljarProcessHandle(process, events, this.#encoding);
        handle.command = shellText(command);
        void handle
          .wait()
          .catch(reject)
          .finally(() => handles.delete(key));
      });
    handles.set(key, joined);
    return joined;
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
