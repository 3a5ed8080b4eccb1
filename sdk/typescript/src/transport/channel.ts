import { connect, type Socket } from "node:net";

import { WebSocket } from "ws";

import { unavailable } from "../error.js";
import { onAbort } from "./abort.js";
import { credentials, type Endpoint, refusal, unreachable, urlOf } from "./http.js";
import { toJson } from "./json.js";
import type { Pool } from "./pool.js";

/** Who is using a channel. After `fail` it hears nothing more. */
export interface Listener<Event> {
  event(event: Event): void;
  bytes?(bytes: Buffer): void;
  fail(reason: unknown): void;
}

/** A WebSocket that serves one listener at a time, and keeps Node alive only while it has one. */
export class Channel {
  readonly target: string;
  readonly #pool: Pool;
  readonly #webSocket: WebSocket;
  readonly #socket: Socket;
  #listener?: Listener<never>;
  #stopWatching?: () => void;

  static open(
    endpoint: Endpoint,
    target: string,
    pool: Pool,
    signal?: AbortSignal,
  ): Promise<Channel> {
    const { socket: path } = endpoint;
    const webSocket = new WebSocket(urlOf(endpoint, target), {
      headers: credentials(endpoint),
      perMessageDeflate: false,
      // The server's limits decide how large a value can be.
      maxPayload: 0,
      ...(path !== undefined && { createConnection: () => connect(path) }),
    });
    return new Promise((resolve, reject) => {
      const fail = (reason: unknown): void => {
        reject(reason);
        webSocket.terminate();
      };
      webSocket.on("error", (cause) => reject(unreachable(endpoint, cause)));
      webSocket.once("unexpected-response", (_, reply) => void refusal(reply).then(fail, fail));
      const stopWatching = onAbort(signal, fail);
      webSocket.once("close", stopWatching);
      webSocket.once("upgrade", ({ socket }) => {
        webSocket.once("open", () => {
          stopWatching();
          resolve(new Channel(target, pool, webSocket, socket));
        });
      });
    });
  }

  private constructor(target: string, pool: Pool, webSocket: WebSocket, socket: Socket) {
    this.target = target;
    this.#pool = pool;
    this.#webSocket = webSocket;
    this.#socket = socket;
    webSocket.on("message", (data: Buffer, isBinary) => {
      try {
        if (isBinary) this.#listener?.bytes?.(data);
        else this.#listener?.event(JSON.parse(data.toString()) as never);
      } catch (error) {
        this.close(error);
      }
    });
    webSocket.once("close", () => this.close(lost()));
  }

  get isOpen(): boolean {
    return this.#webSocket.readyState === WebSocket.OPEN;
  }

  /** Starts a job. What the listener throws closes the channel, and so does the signal. */
  begin<Event>(message: object, listener: Listener<Event>, signal?: AbortSignal): void {
    this.#listener = listener;
    this.#socket.ref();
    try {
      signal?.throwIfAborted();
      if (!this.isOpen) throw lost();
      this.send(message);
      this.#stopWatching = onAbort(signal, (reason) => this.close(reason));
    } catch (error) {
      this.close(error);
    }
  }

  /** Its job is over, so it can have another. */
  release(): void {
    this.idle();
    this.#pool.put(this);
  }

  /** Dismisses the listener, and leaves the channel open. */
  idle(): void {
    this.#listener = undefined;
    this.#stopWatching?.();
    this.#socket.unref();
    this.resume();
  }

  /** Hangs up, which ends the server's job. */
  close(reason?: unknown): void {
    const listener = this.#listener;
    this.idle();
    this.#webSocket.terminate();
    listener?.fail(reason);
  }

  onClose(callback: () => void): void {
    this.#webSocket.once("close", callback);
  }

  /** If the connection is lost, the listener hears of it. */
  send<Message>(message: Message): void {
    this.#webSocket.send(toJson(message));
  }

  /** Resolves when the system has taken the bytes. */
  sendBytes(bytes: Uint8Array): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#webSocket.send(bytes, (cause) => {
        if (cause) reject(unavailable("cannot send to the server", cause));
        else resolve();
      });
    });
  }

  pause(): void {
    this.#webSocket.pause();
  }

  resume(): void {
    if (this.#webSocket.isPaused) this.#webSocket.resume();
  }
}

function lost(): Error {
  return unavailable("the server closed the connection");
}
