import type { ErrorCode, ErrorDetails } from "./types.js";

/** Every failure of Belljar's. An aborted call rejects with its signal's reason instead. */
export class BelljarError extends Error {
  override readonly name = "BelljarError";
  readonly code: ErrorCode;
  /** What to do about it. It is also the end of `message`. */
  declare readonly hint?: string;
  /** The provider that lacks `capability`. */
  declare readonly provider?: string;
  declare readonly capability?: string;
  /** Of a command that failed: which it was, its exit code and the end of its output. */
  declare readonly label?: string;
  declare readonly exit_code?: number;
  declare readonly output?: string;

  constructor(
    details: Pick<ErrorDetails, "code" | "message"> & Partial<ErrorDetails>,
    cause?: unknown,
  ) {
    const { code, message, ...more } = details;
    super(more.hint ? `${message} (${more.hint})` : message, cause ? { cause } : {});
    this.code = code;
    Object.assign(this, Object.fromEntries(Object.entries(more).filter(([, it]) => it !== null)));
  }
}

export function invalid(message: string): BelljarError {
  return new BelljarError({ code: "INVALID_ARGUMENT", message });
}

export function unavailable(message: string, cause?: unknown): BelljarError {
  const text = cause === undefined ? message : `${message}: ${describe(cause)}`;
  return new BelljarError({ code: "PROVIDER_UNAVAILABLE", message: text }, cause);
}

/** The message of anything that was thrown. */
export function describe(thrown: unknown): string {
  // Node reports a host with several addresses this way, and with no message.
  if (thrown instanceof AggregateError && !thrown.message) return describe(thrown.errors[0]);
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** For `catch`: turns the errors that have these codes into `undefined`. */
export function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof BelljarError && codes.includes(error.code)) return undefined;
    throw error;
  };
}
