import type { IncomingMessage } from "node:http";

import { BelljarError, unavailable } from "../error.js";
import type { ErrorDetails } from "../types.js";
import { pieces } from "./http.js";

type Line =
  | { type: "started" | "event" | "ended" }
  | { type: "output"; data: string }
  | { type: "error"; error: ErrorDetails };

/** A newer server may send other types, which a caller would not expect. */
const PASSED_ON = new Set(["started", "event", "stdout", "stderr", "result", "exception"]);

/** The events of a stream as callers get them: output is bytes, and an error is thrown. */
export type Decoded<Event> = Event extends { type: "output" }
  ? Omit<Event, "data"> & { data: Uint8Array }
  : Exclude<Event, { type: "error" }>;

/** Reads JSON Lines whose output is in base64. The last event is always `ended`. */
export async function* events<Event>(
  response: IncomingMessage,
  signal: AbortSignal | undefined,
): AsyncGenerator<Decoded<Event>, void> {
  const decoder = new TextDecoder();
  let unfinished = "";
  let last: Line | undefined;
  for await (const piece of pieces(response, signal)) {
    const texts = decoder.decode(piece, { stream: true }).split("\n");
    texts[0] = unfinished + texts[0];
    unfinished = texts.pop()!;
    for (const text of texts.filter(Boolean)) {
      signal?.throwIfAborted();
      const line = JSON.parse(text) as Line;
      if (line.type === "output")
        yield { ...line, data: Buffer.from(line.data, "base64") } as never;
      // Held back until the reply is over: a caller who stopped here would cost the connection.
      else if (line.type === "ended" || line.type === "error") last = line;
      else if (PASSED_ON.has(line.type)) yield line as never;
    }
  }
  if (!last) throw unavailable("the server's reply was cut short");
  if (last.type === "error") throw new BelljarError(last.error);
  yield last as never;
}
