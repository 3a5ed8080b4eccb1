import type { Agent, IncomingMessage } from "node:http";

import { invalid, unavailable } from "../error.js";
import type { BelljarOptions, Content } from "../types.js";
import { abortable } from "./abort.js";
import { Channel } from "./channel.js";
import { type Endpoint, newAgent, send, whole } from "./http.js";
import { toJson } from "./json.js";
import { Pool } from "./pool.js";
import { PrivateServer } from "./private-server.js";
import { type Body, locate, type Path, type Query, type Reply, type Route } from "./routes.js";

interface Call<R extends Route> {
  path?: Path<R>;
  query?: Query<R>;
  /** Sent as JSON. */
  body?: Body<R>;
  /** Sent as it is. */
  content?: Content;
  signal?: AbortSignal;
}

const JSON_HEADERS = {
  "content-type": "application/json",
  // MCP's route requires both.
  accept: "application/json, text/event-stream",
};

/** Everything that is open to one server. */
export class Connection {
  readonly #pool = new Pool();
  readonly #options: BelljarOptions;
  readonly #given: Endpoint | undefined;
  readonly #agent: Agent;
  readonly #channels = new Set<Channel>();
  #server?: PrivateServer;
  #isClosed = false;

  constructor(options: BelljarOptions) {
    this.#options = options;
    this.#given = givenEndpoint(options);
    this.#agent = newAgent(this.#given?.url);
  }

  /** Whether the server is this process's own, and so sees the same files. */
  get isPrivate(): boolean {
    return !this.#given;
  }

  /** Whether the server's loopback is this process's too, as far as its address tells. */
  get isOnThisMachine(): boolean {
    return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(this.#given?.url?.hostname ?? "localhost");
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  async call<R extends Route>(route: R, call: Call<R>): Promise<Reply<R>> {
    const text = (await whole(await this.open(route, call), call.signal)).toString();
    try {
      return (text ? JSON.parse(text) : undefined) as Reply<R>;
    } catch {
      throw unavailable("the server's reply is not JSON, so it is not Belljar's");
    }
  }

  /** For a route that replies with bytes. */
  async open<R extends Route>(route: R, call: Call<R>): Promise<IncomingMessage> {
    const { path, query, body, content, signal } = call;
    const [method, target] = locate(route, path, query);
    const payload =
      body === undefined ? { content } : { content: toJson(body), headers: JSON_HEADERS };
    return send(await this.#endpoint(signal), this.#agent, { method, target, signal, ...payload });
  }

  /** For a route that is a WebSocket. */
  async channel<R extends Route>(route: R, { path, query, signal }: Call<R>): Promise<Channel> {
    const [, target] = locate(route, path, query);
    const endpoint = await this.#endpoint(signal);
    const idle = this.#pool.take(target);
    if (idle) return idle;
    const channel = await Channel.open(endpoint, target, this.#pool, signal);
    if (this.#isClosed) {
      channel.close();
      throw closed();
    }
    this.#channels.add(channel);
    channel.onClose(() => this.#channels.delete(channel));
    return channel;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const channel of this.#channels) channel.close(closed());
    this.#agent.destroy();
    await this.#server?.close();
  }

  async #endpoint(signal: AbortSignal | undefined): Promise<Endpoint> {
    signal?.throwIfAborted();
    if (this.#isClosed) throw closed();
    if (this.#given) return this.#given;
    this.#server ??= new PrivateServer(this.#options, () => (this.#server = undefined));
    return abortable(this.#server.ready, signal);
  }
}

function closed(): Error {
  return unavailable("the client has been closed");
}

function givenEndpoint(options: BelljarOptions): Endpoint | undefined {
  const { url, socket } = options;
  if (url === undefined && socket === undefined) return undefined;
  const given = (["url", "socket", "binary", "home"] as const).filter(
    (key) => options[key] !== undefined,
  );
  if (given.length > 1) throw invalid(`${given.join(" and ")} cannot be used together`);
  // As read from a file, it ends with a line break.
  const token = (options.token ?? process.env.BELLJAR_TOKEN)?.trim();
  if (token && /[^ -~]/.test(token)) throw invalid("the token must be one line of ASCII");
  if (socket === "") throw invalid("the socket's path is empty");
  if (url === undefined) return { socket, token, tenant: options.tenant };
  const parsed = URL.canParse(String(url)) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.search || parsed.hash) {
    throw invalid("the url must look like http://127.0.0.1:2355 or https://example.com/belljar");
  }
  return { url: parsed, token, tenant: options.tenant };
}
