import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";

import { unavailable } from "../error.js";
import type { Content } from "../types.js";
import { onAbort } from "./abort.js";
import { errorIn } from "./json.js";

/** Less than the time after which a server or a proxy closes an idle connection. */
const IDLE_MS = 4000;
/** A larger body waits for the server's consent, or a refusal could be lost in a broken pipe. */
const LARGEST_UNASKED = 64 * 1024;

export interface Endpoint {
  url?: URL;
  socket?: string;
  token?: string;
  tenant?: string;
}

export interface Request {
  method: string;
  target: string;
  headers?: Record<string, string>;
  content?: Content;
  signal?: AbortSignal;
}

export function newAgent(url: URL | undefined): http.Agent {
  const { Agent } = url?.protocol === "https:" ? https : http;
  return new Agent({ keepAlive: true, timeout: IDLE_MS });
}

export function urlOf({ url }: Endpoint, target: string): URL {
  return new URL(`${url?.href.replace(/\/$/, "") ?? "http://localhost"}${target}`);
}

export function credentials({ token, tenant }: Endpoint): Record<string, string> {
  return {
    ...(token ? { authorization: `Bearer ${token}` } : {}),
    ...(tenant === undefined ? {} : { "belljar-tenant": tenant }),
  };
}

export function unreachable({ url, socket }: Endpoint, cause: unknown): Error {
  return unavailable(`cannot reach the server at ${url?.origin ?? socket}`, cause);
}

/** Resolves with the start of a successful reply. */
export function send(
  endpoint: Endpoint,
  agent: http.Agent,
  { method, target, headers, content, signal }: Request,
): Promise<http.IncomingMessage> {
  const body = typeof content === "string" ? Buffer.from(content) : content;
  const isSmall = !body || (body instanceof Uint8Array && body.length <= LARGEST_UNASKED);
  const url = urlOf(endpoint, target);
  return new Promise((resolve, reject) => {
    const request = (url.protocol === "https:" ? https : http).request(url, {
      method,
      agent,
      socketPath: endpoint.socket,
      headers: {
        ...credentials(endpoint),
        ...headers,
        ...(body instanceof Uint8Array && { "content-length": body.length }),
        ...(!isSmall && { expect: "100-continue" }),
      },
    });
    const fail = (reason: unknown): void => {
      reject(reason);
      request.destroy();
    };
    request.on("error", (cause) => reject(unreachable(endpoint, cause)));
    request.once("response", (response) => {
      if (response.statusCode! < 300) resolve(response);
      else void refusal(response).then(request.writableEnded ? reject : fail, fail);
    });
    request.once("close", onAbort(signal, fail));
    if (isSmall) request.end(body);
    else request.once("continue", () => void upload(request, body).catch(fail));
  });
}

async function upload(request: http.ClientRequest, body: Exclude<Content, string>): Promise<void> {
  const closed = new AbortController();
  request.once("close", () => closed.abort());
  for await (const piece of body instanceof Uint8Array ? [body] : body) {
    if (request.destroyed) return;
    // If the request fails meanwhile, it reports that itself.
    if (!request.write(piece)) await once(request, "drain", closed).catch(() => {});
  }
  request.end();
}

export async function* pieces(
  response: http.IncomingMessage,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array, void> {
  try {
    yield* response as AsyncIterable<Uint8Array>;
  } catch (cause) {
    signal?.throwIfAborted();
    throw unavailable("the server's reply was cut short", cause);
  }
}

export async function whole(response: http.IncomingMessage, signal?: AbortSignal): Promise<Buffer> {
  const all = [];
  for await (const piece of pieces(response, signal)) all.push(piece);
  return Buffer.concat(all);
}

/** The error that a reply stands for. */
export async function refusal(response: http.IncomingMessage): Promise<Error> {
  const { statusCode, statusMessage } = response;
  const text = (await whole(response)).toString();
  return errorIn(text) ?? unavailable(`the server answered ${statusCode} ${statusMessage}`);
}
