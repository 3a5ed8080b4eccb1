import { BelljarError, describe, invalid } from "../error.js";
import type { ErrorDetails } from "../types.js";

/** As `JSON.stringify`, but refuses what that would silently turn into `{}` or `null`. */
export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value, faithful);
  } catch (error) {
    throw invalid(describe(error).split("\n", 1).join());
  }
}

function faithful(key: string, value: unknown): unknown {
  // Half of a surrogate pair is not valid in UTF-8.
  if (typeof value === "string") return value.toWellFormed();
  const kind = kindIfLost(value);
  if (kind) throw new TypeError(`${key || "the value"} is ${kind}, which JSON cannot carry`);
  return value;
}

function kindIfLost(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (typeof value === "bigint") return "a BigInt";
  const isOpaque = [Map, Set, Promise, ArrayBuffer].some((kind) => value instanceof kind);
  return isOpaque || ArrayBuffer.isView(value)
    ? `a ${(value as object).constructor.name}`
    : undefined;
}

/** The error in a reply, if it is one of Belljar's and not, say, a proxy's page. */
export function errorIn(text: string): BelljarError | undefined {
  try {
    const { error } = JSON.parse(text) as { error: ErrorDetails };
    return typeof error.code === "string" ? new BelljarError(error) : undefined;
  } catch {
    return undefined;
  }
}
