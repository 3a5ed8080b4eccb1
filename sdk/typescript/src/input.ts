/** A program's stdin as a JSON body has it. The encoding is also that of the reply's output. */
export function encodeInput(
  input: string | Uint8Array | undefined,
  wantsBytes = false,
): { input?: string; encoding?: "base64" } {
  if (!wantsBytes && !(input instanceof Uint8Array)) return { input };
  return { input: input && Buffer.from(input).toString("base64"), encoding: "base64" };
}
