import type { Chunk } from "./types.js";

const CAPACITY = 1024 * 1024;
/** What a chunk costs beyond its bytes, so that a flood of tiny ones is bounded too. */
const OVERHEAD = 256;

/** Output that has arrived and has not been read. */
export class OutputQueue {
  readonly #chunks: Chunk[] = [];
  #size = 0;
  /** Bytes that were shed before the next chunk to leave. */
  readonly #shed = { stdout: 0, stderr: 0 };

  get isFull(): boolean {
    return this.#size > CAPACITY;
  }

  push(stream: Chunk["stream"], data: Uint8Array): void {
    this.#chunks.push({ stream, data, dropped_bytes: 0 });
    this.#size += data.length + OVERHEAD;
  }

  shift(): Chunk | undefined {
    const chunk = this.#chunks.shift();
    if (chunk) {
      this.#size -= chunk.data.length + OVERHEAD;
      chunk.dropped_bytes = this.#shed[chunk.stream];
      this.#shed[chunk.stream] = 0;
    }
    return chunk;
  }

  /** Drops the oldest output until the rest fits. */
  shed(): void {
    while (this.isFull) {
      const { stream, data, dropped_bytes } = this.shift()!;
      this.#shed[stream] = dropped_bytes + data.length;
    }
  }
}
