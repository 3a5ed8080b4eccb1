import { BelljarError, ignoring, invalid } from "./error.js";
import { OutputQueue } from "./output-queue.js";
import type { Process, Processes } from "./processes.js";
import { abortable } from "./transport/abort.js";
import type { Channel } from "./transport/channel.js";
import type { Abortable, Chunk, Outcome, Schemas, TerminalSize } from "./types.js";

type Message = Schemas["CommandMessage"];
type Start = Extract<Message, { type: "start" | "attach" }>;

const LARGEST_FRAME = 64 * 1024;
const STDOUT = 1;
const alreadyEnded = ignoring("NOT_FOUND", "CONFLICT");

/**
 * A command that is running. Iterate it for the output: one that is not read is made to
 * wait. Leaving the loop early does not end it, and another loop goes on from there.
 */
export class Child implements AsyncIterable<Chunk>, AsyncDisposable {
  readonly #channel: Channel;
  readonly #queue = new OutputQueue();
  readonly #started: Promise<unknown>;
  readonly #ended: Promise<Outcome>;
  #process!: Process;
  #hasEnded = false;
  #acceptsInput: boolean;
  #readers = 0;
  #isAwaited = false;
  #isKilled = false;
  #wakers: (() => void)[] = [];

  /** @internal */
  constructor(channel: Channel, processes: Processes, start: Start, signal?: AbortSignal) {
    this.#channel = channel;
    this.#acceptsInput = start.type === "attach" || Boolean(start.stdin || start.terminal);
    let hasStarted: () => void;
    const started = new Promise<void>((resolve) => (hasStarted = resolve));
    this.#ended = new Promise<Outcome>((resolve, reject) => {
      const event = (event: Schemas["CommandEvent"]): void => {
        if (event.type === "error") throw new BelljarError(event.error);
        if (event.type === "started") {
          this.#process = processes.get(event.id);
          hasStarted();
        } else if (event.type === "ended") {
          const { type: _, ...outcome } = event;
          channel.release();
          resolve(outcome);
          this.#finish();
        }
      };
      const fail = (reason: unknown): void => {
        reject(reason);
        this.#finish();
      };
      channel.begin(start, { event, bytes: (frame) => this.#receive(frame), fail }, signal);
    });
    this.#started = Promise.race([started, this.#ended]);
  }

  /** @internal */
  async whenStarted(): Promise<this> {
    await this.#started;
    return this;
  }

  /** Its id among the sandbox's processes. */
  get id(): string {
    return this.#process.id;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Chunk, void> {
    this.#readers += 1;
    try {
      for (;;) {
        const chunk = this.#queue.shift();
        this.#regulate();
        if (chunk) yield chunk;
        else if (this.#hasEnded) return void (await this.#ended);
        else await new Promise<void>((wake) => this.#wakers.push(wake));
      }
    } finally {
      this.#readers -= 1;
      this.#regulate();
    }
  }

  /** Waits for its end. If nothing is reading, only the last 1 MiB of its output is kept. */
  wait({ signal }: Abortable = {}): Promise<Outcome> {
    this.#isAwaited = true;
    // A loop that begins in the same turn misses nothing.
    queueMicrotask(() => this.#regulate());
    return abortable(this.#ended, signal);
  }

  /** Writes to its stdin. It resolves when there is room for more. */
  async write(data: string | Uint8Array): Promise<void> {
    if (!this.#acceptsInput) throw invalid(`the stdin of ${this.id} is closed`);
    if (this.#hasEnded)
      throw new BelljarError({ code: "CONFLICT", message: `${this.id} has ended` });
    const bytes = typeof data === "string" ? Buffer.from(data) : data;
    const frames = [];
    // All in one turn, so that writes stay in order and none reaches the channel's next job.
    for (let from = 0; from < bytes.length; from += LARGEST_FRAME) {
      frames.push(this.#channel.sendBytes(bytes.subarray(from, from + LARGEST_FRAME)));
    }
    await Promise.all(frames);
  }

  closeStdin(): void {
    this.#acceptsInput = false;
    this.#control({ type: "close_stdin" });
  }

  resize(size: TerminalSize): void {
    this.#control({ type: "resize", ...size });
  }

  /** Sends a signal, such as `SIGINT`, to its whole tree, unless it has ended. */
  async signal(name: string, options?: Abortable): Promise<void> {
    // Not over the channel, where it could wait behind input that the program does not read.
    if (!this.#hasEnded) await this.#process.signal(name, options).catch(alreadyEnded);
  }

  /** Ends its whole tree: SIGTERM, and SIGKILL after the grace period. */
  async kill(options?: Abortable): Promise<Outcome> {
    this.#isKilled = true;
    this.#regulate();
    if (!this.#hasEnded) await this.#process.kill(options).catch(alreadyEnded);
    return this.wait(options);
  }

  /** Hangs up, which ends its whole tree, unless it came from `attach`. */
  [Symbol.asyncDispose](): Promise<void> {
    const message = `the connection to ${this.id} has been closed`;
    if (!this.#hasEnded) this.#channel.close(new BelljarError({ code: "CONFLICT", message }));
    return Promise.resolve();
  }

  #control(message: Message): void {
    if (!this.#hasEnded) this.#channel.send(message);
  }

  #receive(frame: Buffer): void {
    this.#queue.push(frame[0] === STDOUT ? "stdout" : "stderr", frame.subarray(1));
    this.#regulate();
    this.#wake();
  }

  #finish(): void {
    this.#hasEnded = true;
    this.#wake();
  }

  #regulate(): void {
    // By then the channel may have another job.
    if (this.#hasEnded) return;
    if (this.#isKilled || (this.#isAwaited && this.#readers === 0)) this.#queue.shed();
    if (this.#queue.isFull) this.#channel.pause();
    else this.#channel.resume();
  }

  #wake(): void {
    for (const wake of this.#wakers.splice(0)) wake();
  }
}
