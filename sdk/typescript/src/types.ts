// Names for what the OpenAPI document describes, and the few types that are the client's own.

import type { components } from "./openapi.js";
import type { Decoded } from "./transport/lines.js";
import type { Body, Query, Route } from "./transport/routes.js";

export type Schemas = components["schemas"];

export interface Abortable {
  /** Cancels the call, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** A route's body as a method's options, without the fields that the method fills in. */
export type Options<R extends Route, Filled extends string = never> = Omit<Body<R>, Filled> &
  Abortable;

export interface BelljarOptions {
  /** A server on TCP, such as `http://127.0.0.1:2355`. */
  url?: string | URL;
  /** With the operator's token: the tenant to act for. */
  tenant?: string;
  /** A server on a Unix socket. */
  socket?: string;
  /** For `url` or `socket`. By default it is `BELLJAR_TOKEN`. */
  token?: string;
  /** For the client's own server. By default it is `BELLJAR_BIN`, else `belljar` on `PATH`. */
  binary?: string;
  /** The state folder of the client's own server. By default it is that of the command line. */
  home?: string;
}

export type SandboxOptions = Schemas["SandboxOptions"];
/** A sandbox's options, and secrets by value. */
export type Settings = SandboxOptions & Options<"PUT /v1/sandboxes/{name}", "options">;
export type CreateOptions = Settings & Pick<Body<"POST /v1/sandboxes">, "from">;

/** Shell text, or a program and its arguments. */
export type Command = string | string[];
export type Content = string | Uint8Array | AsyncIterable<Uint8Array>;

interface Input {
  /** The whole of its stdin. */
  input?: string | Uint8Array;
}
type Encoded = "input" | "encoding";

export type ExecOptions = Options<"POST /v1/sandboxes/{name}/exec", "command" | Encoded> & Input;
export type StreamOptions = Options<"POST /v1/sandboxes/{name}/exec/stream", "command" | Encoded> &
  Input;
export type SpawnOptions = Options<"POST /v1/sandboxes/{name}/processes", "command">;
export type WorkerOptions = Options<"PUT /v1/sandboxes/{name}/workers/{id}", Encoded> & Input;
export type LogOptions = Omit<Query<"GET /v1/sandboxes/{name}/processes/{id}/logs">, "encoding"> &
  Abortable;

export type EventOptions = Query<"GET /v1/sandboxes/{name}/events"> & Abortable;

export interface WriteOptions extends Abortable {
  /** Its permission bits, such as `0o755`. By default a file keeps those that it has. */
  mode?: number;
  /** Refuses a file that exists. */
  create_new?: boolean;
  /** Adds to its end. */
  append?: boolean;
}

/** A tool that runs in this process, for a program in a sandbox. */
export interface HostTool extends Omit<Schemas["ClientTool"], "name"> {
  /** `input` is untrusted, and checked only if there is an `input_schema`. */
  execute(input: unknown, context: { signal: AbortSignal }): unknown;
}

export type CodeOptions = Options<"POST /v1/sandboxes/{name}/code", "code"> & {
  /** The program calls the tool `NAME` as `external_NAME`. */
  tools?: Record<string, HostTool>;
  /** Whether it also has the sandbox's own tools, as it does by default. */
  sandbox_tools?: boolean;
  onLog?: (text: string) => void;
};

export type BinaryOutput = Omit<Output, "stdout" | "stderr"> & {
  stdout: Uint8Array;
  stderr: Uint8Array;
};
export type CommandEvent = Decoded<Schemas["CommandEvent"]>;
export type LogEvent = Decoded<Schemas["LogEvent"]>;

export interface Chunk {
  stream: "stdout" | "stderr";
  data: Uint8Array;
  /** How much of this stream was left out just before it. */
  dropped_bytes: number;
}

export type Commit = Schemas["Commit"];
export type GitRef = Schemas["GitRef"];
export type Hunk = Schemas["Hunk"];
export type Applied = Schemas["Applied"];
export type SyncedChanges = Schemas["SyncedChanges"];
export type Undone = Schemas["Undone"];
export type AppStatus = Schemas["AppStatus"];
export type Change = Schemas["Change"];
export type CheckpointInfo = Schemas["CheckpointInfo"];
export type ImageInfo = Schemas["ImageInfo"];
export type Entry = Schemas["Entry"];
export type ErrorCode = Schemas["ErrorCode"];
export type ErrorDetails = Schemas["Error"];
export type Metadata = Schemas["Metadata"];
export type Outcome = Schemas["Outcome"];
export type Output = Schemas["Output"];
export type ProcessInfo = Schemas["ProcessInfo"];
export type NewToken = Schemas["NewToken"];
export type Preview = Schemas["Preview"];
export type TenantInfo = Schemas["TenantInfo"];
export type TokenInfo = Schemas["TokenInfo"];
export type PublishedPort = Schemas["PublishedPort"];
export type Report = Schemas["Report"];
export type Restored = Schemas["Restored"];
export type SandboxEvent = Schemas["SandboxEvent"];
export type SandboxInfo = Schemas["SandboxInfo"];
export type SessionStatus = Schemas["SessionStatus"];
export type TerminalSize = Schemas["TerminalSize"];
export type ToolOutput = Schemas["ToolOutput"];
export type WaitingHost = Schemas["WaitingHost"];
export type WorkerStatus = Schemas["WorkerStatus"];
