import { Changes } from "./changes.js";
import { Child } from "./child.js";
import { Code } from "./code.js";
import { App, Workers } from "./deploy.js";
import { ignoring } from "./error.js";
import { Files } from "./files.js";
import { Folders } from "./folders.js";
import { Hosts } from "./hosts.js";
import { encodeInput } from "./input.js";
import { Interpreter } from "./interpreter.js";
import { Ports } from "./ports.js";
import { Processes } from "./processes.js";
import { Resource } from "./resource.js";
import { Session } from "./session.js";
import { Tools } from "./tools.js";
import type { Channel } from "./transport/channel.js";
import { events } from "./transport/lines.js";
import type {
  Abortable,
  BinaryOutput,
  CheckpointInfo,
  Command,
  CommandEvent,
  EventOptions,
  ExecOptions,
  Options,
  Output,
  Restored,
  SandboxEvent,
  SandboxInfo,
  Schemas,
  Settings,
  SpawnOptions,
  StreamOptions,
} from "./types.js";

/** A handle to a sandbox. What does work starts it if it is stopped. */
export class Sandbox extends Resource implements AsyncDisposable {
  readonly name: string = this.path.name;
  readonly files: Files = new Files(this.connection, this.path);
  readonly folders: Folders = new Folders(this);
  readonly processes: Processes = new Processes(this.connection, this.path);
  readonly ports: Ports = new Ports(this.connection, this.path);
  readonly hosts: Hosts = new Hosts(this.connection, this.path);
  readonly changes: Changes = new Changes(this.connection, this.path);
  readonly session: Session = new Session(this.connection, this.path);
  readonly app: App = new App(this.connection, this.path);
  readonly workers: Workers = new Workers(this.connection, this.path);
  readonly tools: Tools = new Tools(this.connection, this.path);
  readonly code: Code = new Code(this.connection, this.path);
  readonly interpreter: Interpreter = new Interpreter(this.connection, this.path);
  #lease?: Channel;

  /** Runs a command to its end. One that fails is a result, not an error. */
  exec(command: Command, options?: ExecOptions & { bytes?: false }): Promise<Output>;
  exec(command: Command, options: ExecOptions & { bytes: true }): Promise<BinaryOutput>;
  async exec(
    command: Command,
    { signal, input, bytes, ...options }: ExecOptions & { bytes?: boolean } = {},
  ): Promise<Output | BinaryOutput> {
    const body = { ...options, command, ...encodeInput(input, bytes) };
    const call = { path: this.path, body, signal };
    const output = await this.connection.call("POST /v1/sandboxes/{name}/exec", call);
    if (body.encoding !== "base64") return output;
    const stdout = Buffer.from(output.stdout, "base64");
    const stderr = Buffer.from(output.stderr, "base64");
    if (bytes) return { ...output, stdout, stderr };
    return { ...output, stdout: stdout.toString(), stderr: stderr.toString() };
  }

  /** Runs a command and yields every byte as it comes. Leaving the loop ends the command. */
  async *stream(
    command: Command,
    { signal, input, ...options }: StreamOptions = {},
  ): AsyncGenerator<CommandEvent, void> {
    const call = {
      path: this.path,
      body: { ...options, command, ...encodeInput(input, true) },
      signal,
    };
    const reply = await this.connection.open("POST /v1/sandboxes/{name}/exec/stream", call);
    yield* events<Schemas["CommandEvent"]>(reply, signal);
  }

  /** Starts a command that is written to while it runs. Its stdin is open unless `stdin` is false. */
  async interact(
    command: Command,
    { signal, stdin = true, ...options }: SpawnOptions = {},
  ): Promise<Child> {
    const call = { path: this.path, signal };
    const channel = await this.connection.channel("GET /v1/sandboxes/{name}/exec", call);
    const start = { ...options, type: "start", command, stdin } as const;
    return new Child(channel, this.processes, start, signal).whenStarted();
  }

  /** Yields its record or, with `follow`, goes on. Pass an event's `cursor` as `after` to resume. */
  async *events({ signal, ...query }: EventOptions = {}): AsyncGenerator<SandboxEvent, void> {
    const call = { path: this.path, query, signal };
    const reply = await this.connection.open("GET /v1/sandboxes/{name}/events", call);
    for await (const line of events<Schemas["EventLine"]>(reply, signal)) {
      if (line.type === "event") yield line.event;
    }
  }

  inspect({ signal }: Abortable = {}): Promise<SandboxInfo> {
    return this.connection.call("GET /v1/sandboxes/{name}", { path: this.path, signal });
  }

  /** Hosts and secrets change at once, and the rest at the next start. Lists are added to. */
  update(change: Settings & { deny_host?: string[]; unmount?: string }): Promise<SandboxInfo> {
    const { signal, secrets, deny_host, unmount, ...options } = change;
    const call = { path: this.path, body: { options, secrets, deny_host, unmount }, signal };
    return this.connection.call("PATCH /v1/sandboxes/{name}", call);
  }

  start({ signal }: Abortable = {}): Promise<SandboxInfo> {
    return this.connection.call("POST /v1/sandboxes/{name}/start", { path: this.path, signal });
  }

  /** Ends its processes. Files and logs stay. */
  stop({ signal }: Abortable = {}): Promise<SandboxInfo> {
    return this.connection.call("POST /v1/sandboxes/{name}/stop", { path: this.path, signal });
  }

  /** Holds its processes still, in memory, until it is resumed or used. */
  pause({ signal }: Abortable = {}): Promise<SandboxInfo> {
    return this.connection.call("POST /v1/sandboxes/{name}/pause", { path: this.path, signal });
  }

  resume({ signal }: Abortable = {}): Promise<SandboxInfo> {
    return this.connection.call("POST /v1/sandboxes/{name}/resume", { path: this.path, signal });
  }

  /** Has it stop `ttl` from now. */
  extend(ttl: string, { signal }: Abortable = {}): Promise<SandboxInfo> {
    const call = { path: this.path, body: { ttl }, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/extend", call);
  }

  /** What to tell the user about files that the host may run. Each is given once. */
  async notices({ signal }: Abortable = {}): Promise<string[]> {
    const call = { path: this.path, signal };
    return (await this.connection.call("POST /v1/sandboxes/{name}/notices", call)).notices;
  }

  /** It takes `force` where held changes or unpushed work would be lost. */
  async remove({ force, signal }: { force?: boolean } & Abortable = {}): Promise<void> {
    const call = { path: this.path, query: { force }, signal };
    await this.connection.call("DELETE /v1/sandboxes/{name}", call);
    this.#disown();
  }

  /** Saves a private or overlay workspace, and the home folder. */
  checkpoint(
    name: string,
    { signal, ...options }: Options<"POST /v1/sandboxes/{name}/checkpoints", "name"> = {},
  ): Promise<CheckpointInfo> {
    const call = { path: this.path, body: { ...options, name }, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/checkpoints", call);
  }

  /** Ends its processes and puts its files back. The checkpoint `kept_as` holds those it had. */
  restore(checkpoint: string, { signal }: Abortable = {}): Promise<Restored> {
    const call = { path: this.path, body: { checkpoint }, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/restore", call);
  }

  /** Removes a sandbox that came from `temporary`, unless it holds changes back. Others stay. */
  async [Symbol.asyncDispose](): Promise<void> {
    try {
      if (this.isOwned) await this.removeOrKeep();
    } finally {
      this.#disown();
    }
  }

  /** @internal Whether it came from `temporary`, and the server still holds it for this handle. */
  get isOwned(): boolean {
    return this.#lease?.isOpen ?? false;
  }

  /** @internal Returns false if it was only stopped, because work would have been lost. */
  async removeOrKeep(): Promise<boolean> {
    try {
      await this.remove().catch(ignoring("NOT_FOUND"));
      return true;
    } catch (error) {
      ignoring("CONFLICT")(error);
      await this.stop();
      return false;
    } finally {
      this.#disown();
    }
  }

  /** @internal Has the server remove this temporary sandbox if this process goes away. */
  async own(): Promise<this> {
    try {
      const call = { path: this.path };
      this.#lease = await this.connection.channel("GET /v1/sandboxes/{name}/lease", call);
      this.#lease.idle();
      return this;
    } catch (error) {
      await this.remove().catch(() => {});
      throw error;
    }
  }

  #disown(): void {
    this.#lease?.close();
    this.#lease = undefined;
  }
}
