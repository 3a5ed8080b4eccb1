import { useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";

import { api, ApiError, body, type Sandbox } from "./api";

const RETRY_MS = 1000;

interface Live<T> {
  data?: T;
  /** That of the last try, also while the next is under way. */
  error: Error | null;
}

/** Asks again and again, and less often where an answer takes long. */
export function useLive<T>(key: unknown[], ask: () => Promise<T>): Live<T> {
  const [took, failure] = [useRef(0), useRef<Error>(null)];
  const queryFn = async (): Promise<T> => {
    const began = performance.now();
    return ask().finally(() => (took.current = performance.now() - began));
  };
  const refetchInterval = (): number => Math.max(2000, 5 * took.current);
  const { data, error, isPending } = useQuery({ queryKey: key, queryFn, refetchInterval });
  if (!isPending) failure.current = error;
  return { data, error: failure.current };
}

export const useSandboxes = (): Live<Sandbox[]> =>
  useLive(["sandboxes"], () => body(api.GET("/v1/overview")));

/** Runs `follow` again whenever its connection is lost. The result is what keeps it from running. */
export function useStream(
  key: string,
  follow: (signal: AbortSignal) => Promise<void>,
): Error | null {
  const [error, setError] = useState<Error | null>(null);
  const latest = useRef(follow);
  latest.current = follow;
  useEffect(() => {
    const stop = new AbortController();
    setError(null);
    const attempt = (): void =>
      void latest.current(stop.signal).catch((failure: unknown) => {
        if (stop.signal.aborted) return;
        if (failure instanceof ApiError && failure.status < 500) return setError(failure);
        setTimeout(() => stop.signal.aborted || attempt(), RETRY_MS);
      });
    attempt();
    return () => stop.abort();
  }, [key]);
  return error;
}

/** State that survives a reload. */
export function useKept<T>(key: string, first: T): [T, (next: T) => void] {
  const read = (): T => (JSON.parse(sessionStorage.getItem(key) ?? "null") as T | null) ?? first;
  const [value, setValue] = useState(read);
  const keep = (next: T): void => {
    setValue(next);
    sessionStorage.setItem(key, JSON.stringify(next));
  };
  return [value, keep];
}
