import type { SandboxInfo } from "../types.js";

const UNITS: Record<string, number> = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };
const SHORTEST_MS = 250;
const LONGEST_MS = UNITS.h!;

/**
 * Has its owner look at a sandbox when its `ttl` or its idleness may have stopped it. A back end
 * makes an owner for each request, so this holds no connection and keeps nothing alive.
 */
export class StopTimer {
  readonly #owner: WeakRef<{ refresh(): Promise<unknown> }>;
  #timer?: NodeJS.Timeout;

  constructor(owner: { refresh(): Promise<unknown> }) {
    this.#owner = new WeakRef(owner);
  }

  set(info: SandboxInfo): void {
    this.clear();
    const due = Math.min(info.expires_at_ms ?? Infinity, idleAt(info));
    if (due === Infinity) return;
    // The longer that it is overdue, as a paused one may be, the more seldom it is looked at.
    const delay = Math.min(Math.abs(due - Date.now()) + SHORTEST_MS, LONGEST_MS);
    this.#timer = setTimeout(() => {
      this.set(info);
      const owner = this.#owner.deref();
      if (!owner) this.clear();
      // If the server is away, the timer that was just set asks again.
      owner?.refresh().catch(() => {});
    }, delay).unref();
  }

  clear(): void {
    clearTimeout(this.#timer);
  }
}

function idleAt({ options: { idle_timeout }, last_used_at_ms }: SandboxInfo): number {
  if (typeof idle_timeout !== "string") return Infinity;
  const parts = [...idle_timeout.matchAll(/([\d.]+)(ms|[smhd])/g)];
  const timeout = parts.reduce((sum, [, count, unit]) => sum + Number(count) * UNITS[unit!]!, 0);
  return (last_used_at_ms ?? Date.now()) + timeout;
}
