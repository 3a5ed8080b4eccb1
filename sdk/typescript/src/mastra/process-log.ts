import { setTimeout as sleep } from "node:timers/promises";

import type { Belljar } from "../belljar.js";
import { ignoring } from "../error.js";
import type { Process } from "../processes.js";
import type { LogEvent } from "../types.js";

/** Time for a server to be restarted or rescheduled. */
const LONGEST_OUTAGE_MS = 5 * 60_000;
const LONGEST_PAUSE_MS = 2000;

/**
 * Yields each byte of a process's output once, and then its end, across restarts of the server.
 * `onCaughtUp` hears when all that it had printed before has been yielded.
 */
export async function* followLog(
  client: Belljar,
  process: Process,
  onCaughtUp?: () => void,
): AsyncGenerator<LogEvent, void> {
  const offsets = { stdout_offset: 0, stderr_offset: 0 };
  let follow = !onCaughtUp;
  let lostAt: number | undefined;
  for (;;) {
    try {
      for await (const event of process.logs({ ...offsets, follow })) {
        if (event.type === "output") offsets[`${event.stream}_offset`] = event.next_offset;
        if (event.type === "output" || follow) yield event;
      }
      if (follow) return;
      onCaughtUp?.();
      [follow, lostAt] = [true, undefined];
    } catch (error) {
      ignoring("PROVIDER_UNAVAILABLE")(error);
      const outage = Date.now() - (lostAt ??= Date.now());
      if (client.isClosed || outage > LONGEST_OUTAGE_MS) throw error;
      // A read that ends shows that the server is back, even if the process is silent.
      follow = false;
      await sleep(Math.min(50 + outage / 2, LONGEST_PAUSE_MS));
    }
  }
}
