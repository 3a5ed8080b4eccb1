import type { Channel } from "./channel.js";

const MOST_IDLE = 16;
const IDLE_MS = 20_000;

interface Idle {
  channel: Channel;
  timer: NodeJS.Timeout;
}

/** Channels between jobs. With one of these, a command costs a single round trip. */
export class Pool {
  #idle: Idle[] = [];

  take(target: string): Channel | undefined {
    const found = this.#idle.findLast(({ channel }) => channel.target === target && channel.isOpen);
    if (found) this.#forget(found);
    return found?.channel;
  }

  put(channel: Channel): void {
    const idle: Idle = { channel, timer: setTimeout(() => this.#drop(idle), IDLE_MS).unref() };
    if (this.#idle.push(idle) > MOST_IDLE) this.#drop(this.#idle[0]!);
  }

  #drop(idle: Idle): void {
    this.#forget(idle);
    idle.channel.close();
  }

  #forget(idle: Idle): void {
    clearTimeout(idle.timer);
    this.#idle = this.#idle.filter((other) => other !== idle);
  }
}
