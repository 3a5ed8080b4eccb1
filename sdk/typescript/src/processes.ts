import { Child } from "./child.js";
import { Resource } from "./resource.js";
import { events } from "./transport/lines.js";
import type {
  Abortable,
  Command,
  Content,
  LogEvent,
  LogOptions,
  Options,
  Outcome,
  ProcessInfo,
  Schemas,
  SpawnOptions,
  TerminalSize,
} from "./types.js";

/** A sandbox's background processes. They run on whether or not a client is there. */
export class Processes extends Resource {
  /** Its stdin is closed unless `stdin` is true. */
  async spawn(command: Command, { signal, ...options }: SpawnOptions = {}): Promise<Process> {
    const call = { path: this.path, body: { ...options, command }, signal };
    return this.get((await this.connection.call("POST /v1/sandboxes/{name}/processes", call)).id);
  }

  /**
   * Joins a process's terminal, by default the newest, and gives it this size. The first output
   * draws its screen. Disposing of the result leaves the process running.
   */
  async attach({ signal, ...options }: TerminalSize & { id?: string } & Abortable): Promise<Child> {
    const call = { path: this.path, signal };
    const channel = await this.connection.channel("GET /v1/sandboxes/{name}/exec", call);
    return new Child(channel, this, { ...options, type: "attach" }, signal).whenStarted();
  }

  /** Those that run, and those that are remembered. */
  list({ signal }: Abortable = {}): Promise<ProcessInfo[]> {
    return this.connection.call("GET /v1/sandboxes/{name}/processes", { path: this.path, signal });
  }

  /** A handle to the process, app release or worker with this id. */
  get(id: string): Process {
    return new Process(this.connection, { ...this.path, id });
  }
}

export class Process extends Resource<{ name: string; id: string }> {
  readonly id: string = this.path.id;

  inspect({ signal }: Abortable = {}): Promise<ProcessInfo> {
    const call = { path: this.path, signal };
    return this.connection.call("GET /v1/sandboxes/{name}/processes/{id}", call);
  }

  /** Yields its output so far or, with `follow`, until it ends. Leaving the loop leaves it running. */
  async *logs({ signal, ...options }: LogOptions = {}): AsyncGenerator<LogEvent, void> {
    const call = { path: this.path, query: { ...options, encoding: "base64" } as const, signal };
    const reply = await this.connection.open("GET /v1/sandboxes/{name}/processes/{id}/logs", call);
    yield* events<Schemas["LogEvent"]>(reply, signal);
  }

  /** Waits for its end or, if one is named, for a text or a port. Giving up leaves it running. */
  wait(options: Options<"POST /v1/sandboxes/{name}/processes/{id}/wait"> = {}): Promise<Outcome> {
    return this.post("POST /v1/sandboxes/{name}/processes/{id}/wait", options);
  }

  /** Writes to its stdin and, with `close`, then closes that. */
  write(content: Content, { close, signal }: { close?: boolean } & Abortable = {}): Promise<void> {
    const call = { path: this.path, query: { close }, content, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/processes/{id}/stdin", call);
  }

  /** Ends its whole tree: SIGTERM, and SIGKILL after the grace period. */
  kill({ signal }: Abortable = {}): Promise<Outcome> {
    const call = { path: this.path, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/processes/{id}/kill", call);
  }

  /** Sends a signal, such as `SIGINT`, to its whole tree. */
  signal(name: string, { signal }: Abortable = {}): Promise<void> {
    const call = { path: this.path, body: { signal: name }, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/processes/{id}/signal", call);
  }

  resize(size: TerminalSize & Abortable): Promise<void> {
    return this.post("POST /v1/sandboxes/{name}/processes/{id}/resize", size);
  }
}
