/// <reference lib="esnext.disposable" preserve="true" />

export { Belljar } from "./belljar.js";
export { BelljarError } from "./error.js";

// Handles come from a `Belljar`, so only their types are public.
export type { Changes } from "./changes.js";
export type { Child } from "./child.js";
export type { Code } from "./code.js";
export type { App, Workers } from "./deploy.js";
export type { Files } from "./files.js";
export type { Folders } from "./folders.js";
export type { Hosts } from "./hosts.js";
export type {
  CellEvent,
  CellOptions,
  ContextInfo,
  ContextOptions,
  Execution,
  Interpreter,
  RichResult,
} from "./interpreter.js";
export type { Ports } from "./ports.js";
export type { Tenants } from "./tenants.js";
export type { Process, Processes } from "./processes.js";
export type { Sandbox } from "./sandbox.js";
export type { Session } from "./session.js";
export type { Tools } from "./tools.js";

export type {
  Applied,
  AppStatus,
  BelljarOptions,
  BinaryOutput,
  Change,
  CheckpointInfo,
  ImageInfo,
  Chunk,
  CodeOptions,
  Command,
  CommandEvent,
  Commit,
  CreateOptions,
  Entry,
  ErrorCode,
  ExecOptions,
  GitRef,
  Hunk,
  HostTool,
  LogEvent,
  Metadata,
  Outcome,
  Output,
  ProcessInfo,
  NewToken,
  Preview,
  PublishedPort,
  TenantInfo,
  TokenInfo,
  Report,
  Restored,
  SandboxEvent,
  SandboxInfo,
  SandboxOptions,
  SessionStatus,
  SpawnOptions,
  SyncedChanges,
  ToolOutput,
  Undone,
  WaitingHost,
  WorkerStatus,
} from "./types.js";
