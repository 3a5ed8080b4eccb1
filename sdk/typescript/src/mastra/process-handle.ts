import {
  type CommandResult,
  ProcessHandle,
  type SpawnProcessOptions,
} from "@mastra/core/workspace";

import { ignoring, unavailable } from "../error.js";
import type { Process } from "../processes.js";
import type { CommandEvent, LogEvent, Outcome } from "../types.js";
import { LanguageServerInput } from "./host-assumptions.js";
import { exitStatus, notes } from "./outcome.js";

export class BelljarProcessHandle extends ProcessHandle {
  readonly pid: string;
  exitCode: number | undefined;
  readonly #process: Process;
  readonly #result: Promise<CommandResult>;
  readonly #input = new LanguageServerInput();
  /** Each write is a request of its own, so they take turns. */
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(
    process: Process,
    events: AsyncIterable<CommandEvent | LogEvent>,
    encoding: string,
    options?: SpawnProcessOptions,
  ) {
    super(options);
    this.pid = process.id;
    this.#process = process;
    this.#result = this.#follow(events, encoding);
    // Nobody need wait for a background process.
    this.#result.catch(() => {});
  }

  override wait(): Promise<CommandResult> {
    return this.#result;
  }

  async kill(): Promise<boolean> {
    if (this.exitCode !== undefined) return false;
    const sent = this.#process.signal("SIGKILL").then(() => true);
    return (await sent.catch(ignoring("NOT_FOUND", "CONFLICT", "SANDBOX_STOPPED"))) ?? false;
  }

  sendStdin(data: string): Promise<void> {
    return this.#write(data, false);
  }

  override closeStdin(): Promise<void> {
    return this.#write("", true);
  }

  #write(data: string, close: boolean): Promise<void> {
    const text = this.#input.pass(data);
    const written = this.#lastWrite.then(() => this.#process.write(text, { close }));
    this.#lastWrite = written.catch(() => {});
    return written;
  }

  async #follow(
    events: AsyncIterable<CommandEvent | LogEvent>,
    encoding: string,
  ): Promise<CommandResult> {
    const decoders = { stdout: new TextDecoder(encoding), stderr: new TextDecoder(encoding) };
    for await (const event of events) {
      if (event.type === "output") {
        this.#emit(event.stream, decoders[event.stream].decode(event.data, { stream: true }));
      } else if (event.type === "ended") {
        this.#emit("stdout", decoders.stdout.decode());
        this.#emit("stderr", decoders.stderr.decode());
        return this.#conclude(event);
      }
    }
    throw unavailable(`the end of ${this.pid} was not reported`);
  }

  #emit(stream: "stdout" | "stderr", text: string): void {
    if (!text) return;
    if (stream === "stdout") this.emitStdout(text);
    else this.emitStderr(text);
  }

  #conclude(outcome: Outcome): CommandResult {
    const said = notes(outcome).join("");
    this.#emit("stderr", said && /[^\n]$/.test(this.stderr.slice(-1)) ? `\n${said}` : said);
    this.exitCode = exitStatus(outcome);
    return {
      success: outcome.state === "exited" && this.exitCode === 0,
      exitCode: this.exitCode,
      stdout: this.stdout,
      stderr: this.stderr,
      executionTimeMs: outcome.duration_ms,
      timedOut: outcome.state === "timed_out",
      killed: outcome.state !== "exited",
    };
  }
}
