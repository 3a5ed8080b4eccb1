/** Calls `listener` when the signal is aborted, or now if it was. Returns what stops listening. */
export function onAbort(
  signal: AbortSignal | undefined,
  listener: (reason: unknown) => void,
): () => void {
  const call = (): void => listener(signal?.reason);
  if (signal?.aborted) call();
  else signal?.addEventListener("abort", call, { once: true });
  return () => signal?.removeEventListener("abort", call);
}

/** Stops waiting when the signal is aborted. The work goes on. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    void work.then(resolve, reject).finally(onAbort(signal, reject));
  });
}
