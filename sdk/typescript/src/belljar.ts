import { Sandbox } from "./sandbox.js";
import { Tenants } from "./tenants.js";
import { abortable } from "./transport/abort.js";
import { Connection } from "./transport/connection.js";
import { whole } from "./transport/http.js";
import { events } from "./transport/lines.js";
import type { Body } from "./transport/routes.js";
import type {
  Abortable,
  BelljarOptions,
  CheckpointInfo,
  Content,
  CreateOptions,
  ImageInfo,
  EventOptions,
  SandboxEvent,
  SandboxInfo,
  Schemas,
  Settings,
} from "./types.js";

/** A client. With no `url` or `socket`, it starts a server of its own when it is first used. */
export class Belljar implements AsyncDisposable {
  readonly #connection: Connection;

  constructor(options: BelljarOptions = {}) {
    this.#connection = new Connection(options);
  }

  get tenants(): Tenants {
    return new Tenants(this.#connection);
  }

  /** @internal */
  get isPrivate(): boolean {
    return this.#connection.isPrivate;
  }

  /** @internal */
  get isOnThisMachine(): boolean {
    return this.#connection.isOnThisMachine;
  }

  /** @internal */
  get isClosed(): boolean {
    return this.#connection.isClosed;
  }

  /** Makes and starts a sandbox that lasts until it is removed. */
  async create(name: string, options: CreateOptions = {}): Promise<Sandbox> {
    return this.sandbox((await this.#create({ name }, options)).name);
  }

  /** Makes and starts a sandbox that goes when it is disposed of, or when this process ends. */
  async temporary({ signal, ...options }: CreateOptions = {}): Promise<Sandbox> {
    signal?.throwIfAborted();
    // The server would make it in spite of an abort, and only its name lets it be removed.
    const made = this.#create({ temporary: true }, options).then(({ name }) =>
      this.sandbox(name).own(),
    );
    return abortable(made, signal).catch((error: unknown) => {
      made.then((sandbox) => sandbox[Symbol.asyncDispose]()).catch(() => {});
      throw error;
    });
  }

  /** Finds or makes a sandbox, and starts it. An option that differs from its own is a `CONFLICT`. */
  async getOrCreate(
    name: string,
    { signal, secrets, ...options }: Settings = {},
  ): Promise<{ sandbox: Sandbox; created: boolean }> {
    const call = { path: { name }, body: { options, secrets }, signal };
    const { created } = await this.#connection.call("PUT /v1/sandboxes/{name}", call);
    return { sandbox: this.sandbox(name), created };
  }

  /** A handle to the sandbox of this name. It need not exist yet. */
  sandbox(name: string): Sandbox {
    return new Sandbox(this.#connection, { name });
  }

  /** By name. `label` is `KEY` or `KEY=VALUE`, and `after` the last name of the page before. */
  list({
    signal,
    ...query
  }: { label?: string; after?: string; limit?: number } & Abortable = {}): Promise<SandboxInfo[]> {
    return this.#connection.call("GET /v1/sandboxes", { query, signal });
  }

  /** As `list`, with what runs in each, its ports, and whether it needs the user. */
  overview({ signal, ...query }: { after?: string; limit?: number } & Abortable = {}): Promise<
    Schemas["SandboxOverview"][]
  > {
    return this.#connection.call("GET /v1/overview", { query, signal });
  }

  /** Yields all sandboxes' milestones or, with `follow`, goes on. An event's `cursor` is an `after`. */
  async *events({ signal, ...query }: EventOptions = {}): AsyncGenerator<SandboxEvent, void> {
    const reply = await this.#connection.open("GET /v1/events", { query, signal });
    for await (const line of events<Schemas["EventLine"]>(reply, signal)) {
      if (line.type === "event") yield line.event;
    }
  }

  /** For the operator: the text that Prometheus reads. */
  async metrics({ signal }: Abortable = {}): Promise<string> {
    return (await whole(await this.#connection.open("GET /metrics", { signal }))).toString();
  }

  /** Every checkpoint, the oldest first. */
  checkpoints({ signal }: Abortable = {}): Promise<CheckpointInfo[]> {
    return this.#connection.call("GET /v1/checkpoints", { signal });
  }

  /** What was built on it keeps working. */
  removeCheckpoint(checkpoint: string, { signal }: Abortable = {}): Promise<void> {
    const call = { path: { checkpoint }, signal };
    return this.#connection.call("DELETE /v1/checkpoints/{checkpoint}", call);
  }

  /** Removes all that it can, much quicker than one by one. */
  removeCheckpoints(names: string[], { signal }: Abortable = {}): Promise<void> {
    return this.#connection.call("POST /v1/checkpoint-removals", { body: { names }, signal });
  }

  /** Asks the registry what the name is today, and fetches the layers that are not stored. */
  pullImage(name: string, { signal }: Abortable = {}): Promise<ImageInfo> {
    return this.#connection.call("POST /v1/images", { body: { name }, signal });
  }

  /** Every stored image, by name. */
  images({ signal }: Abortable = {}): Promise<ImageInfo[]> {
    return this.#connection.call("GET /v1/images", { signal });
  }

  /** Describes a stored image. */
  image(image: string, { signal }: Abortable = {}): Promise<ImageInfo> {
    return this.#connection.call("GET /v1/images/{image}", { path: { image }, signal });
  }

  /** The sandboxes and checkpoints that were made from it keep working. */
  removeImage(image: string, { signal }: Abortable = {}): Promise<void> {
    return this.#connection.call("DELETE /v1/images/{image}", { path: { image }, signal });
  }

  /** Sends a tar or tar.gz archive, and returns the `upload` that a deploy takes. */
  async upload(archive: Exclude<Content, string>, { signal }: Abortable = {}): Promise<string> {
    return (await this.#connection.call("POST /v1/uploads", { content: archive, signal })).id;
  }

  /** The server's version. */
  async version({ signal }: Abortable = {}): Promise<string> {
    return (await this.#connection.call("GET /healthz", { signal })).version;
  }

  /** The server's OpenAPI document. */
  openapi({ signal }: Abortable = {}): Promise<unknown> {
    return this.#connection.call("GET /openapi.json", { signal });
  }

  /** Cancels what is under way, gives up its temporary sandboxes and ends its own server. */
  close(): Promise<void> {
    return this.#connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #create(
    identity: Body<"POST /v1/sandboxes">,
    { signal, from, secrets, ...options }: CreateOptions,
  ): Promise<SandboxInfo> {
    const body = { ...identity, from, secrets, options };
    return this.#connection.call("POST /v1/sandboxes", { body, signal });
  }
}
