// The public HTTP API, typed from its OpenAPI document.

import createClient from "openapi-fetch";

import type { components, paths } from "../../../sdk/typescript/src/openapi";
import { token } from "./token";

export type Schemas = components["schemas"];
export type Sandbox = Schemas["SandboxOverview"];

export class ApiError extends Error {
  readonly status: number;
  readonly code?: string;
  readonly hint?: string | null;

  constructor(status: number, said?: Partial<Schemas["Error"]>) {
    super(said?.message ?? `the server answered ${status}`);
    this.status = status;
    this.code = said?.code;
    this.hint = said?.hint;
  }
}

export const hasCode = (error: unknown, code: string): error is ApiError =>
  error instanceof ApiError && error.code === code;

export const api = createClient<paths>();
api.use({
  onRequest({ request }) {
    request.headers.set("Authorization", `Bearer ${token()}`);
  },
  async onResponse({ response }) {
    if (response.ok) return;
    const body = (await response.json().catch(() => ({}))) as Partial<Schemas["Failure"]>;
    throw new ApiError(response.status, body.error);
  },
});

/** The body of an answer. A failure has been thrown by then. */
export async function body<T>(answer: Promise<{ data?: T }>): Promise<T> {
  return (await answer).data as T;
}

/** The parameters of a route beneath a sandbox. */
export const of = (name: string): { params: { path: { name: string } } } => ({
  params: { path: { name } },
});

type Stream = ReadableStream<BufferSource> | null;

/** Yields a stream's lines as they come, those of one packet together. */
export async function* lines<T>(answer: Promise<{ data?: unknown }>): AsyncGenerator<T[]> {
  const stream = (await body(answer)) as Stream;
  const reader = stream?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; reader; ) {
    const { value, done } = await reader.read();
    if (done) return;
    const parts = (rest + value).split("\n");
    rest = parts.pop() ?? "";
    yield parts.filter(Boolean).map((line) => JSON.parse(line) as T);
  }
}
