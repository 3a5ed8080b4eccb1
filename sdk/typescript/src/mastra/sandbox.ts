import { randomUUID } from "node:crypto";

import {
  type CommandResult,
  type ExecuteCommandOptions,
  type MountManager,
  type MountResult,
  SandboxAbortError,
  type SandboxCloneOptions,
  type SandboxFileInput,
  type SandboxInfo,
  type SandboxNetworking,
  SandboxNotReadyError,
  type SandboxProcessManager,
  type SandboxStartOptions,
  type SandboxStartResult,
  validateSandboxFileMode,
  type WorkspaceFilesystem,
  type WriteFilesOptions,
} from "@mastra/core/workspace";

import type { Belljar } from "../belljar.js";
import { ignoring } from "../error.js";
import type { Sandbox } from "../sandbox.js";
import type { SandboxInfo as Described, Settings } from "../types.js";
import { acquire } from "./acquire.js";
import { describeSandbox, factsOf } from "./description.js";
import { BelljarFilesystem } from "./filesystem.js";
import { capableShell } from "./host-assumptions.js";
import { SharedSandbox } from "./lifecycle.js";
import { mountFolder, mountPaths, unmountFolder } from "./mounts.js";
import { BelljarProcessManager, quote } from "./processes.js";
import { type BelljarSandboxOptions, nameFor, settingsOf } from "./settings.js";
import {
  absolute,
  instruct,
  type InstructionsRequest,
  isWithin,
  rebase,
  sharedClient,
} from "./shared.js";
import { saveSnapshot } from "./snapshots.js";

const DEFAULT_TIMEOUT_MS = 30_000;
const PRIVATE_WORKSPACE = "/workspace";

/** A Mastra sandbox that takes the options of `LocalSandbox`, and is always isolated. */
export class BelljarSandbox extends SharedSandbox {
  readonly id: string;
  override readonly name = "BelljarSandbox";
  readonly provider = "belljar";
  declare readonly processes: SandboxProcessManager;
  declare readonly mounts: MountManager;
  override readonly supportsCheckpoints: boolean = true;
  override readonly networking: SandboxNetworking = { getPortUrl: (port) => this.#portUrl(port) };
  /** Its files as its programs see them, inside the workspace and out of it. */
  readonly filesystem: BelljarFilesystem;

  readonly #given: BelljarSandboxOptions;
  readonly #settings: Settings;
  readonly #client: Belljar;
  readonly #runner: BelljarProcessManager;
  readonly #createdAt = new Date();
  /** None if it is temporary. */
  readonly #name?: string;
  #sandbox?: Sandbox;

  constructor(options: BelljarSandboxOptions = {}) {
    const client = options.client ?? sharedClient();
    const processes = new BelljarProcessManager(client, options.outputEncoding);
    super({ ...options, name: "BelljarSandbox", processes });
    this.id = options.id ?? options.sandboxId ?? `belljar-${randomUUID()}`;
    this.#given = options;
    this.#settings = settingsOf(options);
    this.#client = client;
    this.#name = options.sandboxId ?? (options.id === undefined ? undefined : nameFor(options.id));
    this.#sandbox = this.#name === undefined ? undefined : client.sandbox(this.#name);
    this.#runner = processes;
    this.setWorkingDirectory(this.#settings.workspace ?? PRIVATE_WORKSPACE);
    this.filesystem = new BelljarFilesystem({ sandbox: this, contained: false });
  }

  /** Its name to the command line and the client. Without an id, it has one once it has started. */
  get sandboxId(): string | undefined {
    return this.#sandbox?.name;
  }

  /** The workspace as programs see it. */
  override get workingDirectory(): string {
    return this._workingDirectory!;
  }

  /** Starts it if need be, and returns the client's handle, which has all that Belljar can do. */
  async handle(): Promise<Sandbox> {
    await this.ensureRunning();
    return this.current;
  }

  /** @internal As `handle`, for a caller that has made sure that it runs. */
  get current(): Sandbox {
    if (!this.#sandbox) throw new SandboxNotReadyError(this.id);
    return this.#sandbox;
  }

  override async start({
    abortSignal: signal,
  }: SandboxStartOptions = {}): Promise<SandboxStartResult> {
    const { checkpointName, seedCheckpointName } = this.#given;
    const seeds = [checkpointName, seedCheckpointName].flatMap((it) => (it ? [nameFor(it)] : []));
    // A temporary one has no name to be found by, and may have gone with its server.
    const own = this.#name === undefined ? this.#sandbox : undefined;
    const { sandbox, created } = (await own?.start({ signal }).catch(ignoring("NOT_FOUND")))
      ? { sandbox: this.current, created: false }
      : await acquire(this.#client, this.#name, { ...this.#settings, signal }, seeds);
    const info = await sandbox.inspect();
    this.setWorkingDirectory(info.workspace);
    if (this.noteStart(info)) {
      this.#sandbox = sandbox;
      this.#runner.forget();
      for (const [path, { state }] of this.mounts.entries) {
        if (state === "mounted") this.mounts.set(path, { state: "pending" });
      }
    }
    return { outcome: created ? "created" : "connected" };
  }

  protected override async inspect(): Promise<Described | undefined> {
    return this.#sandbox?.inspect().catch(ignoring("NOT_FOUND"));
  }

  /** Ends its processes. Its files stay, and the next use starts it again. */
  override async stop(): Promise<void> {
    // Called directly, it would otherwise skip the hook and leave the status as it was.
    if (this.status !== "stopping") return this._stop();
    await this.#sandbox?.stop().catch(ignoring("NOT_FOUND"));
  }

  /** Removes all but a host folder. A sandbox that holds changes back is only stopped. */
  override async destroy(): Promise<void> {
    if (this.status !== "destroying") return this._destroy();
    if (this.#sandbox && !(await this.#sandbox.removeOrKeep())) {
      this.logger.warn(
        `The sandbox ${this.#sandbox.name} was kept, because work would have been lost`,
      );
    }
    this.mounts.clear();
  }

  /** @deprecated As in Mastra: use `status`. */
  isReady(): boolean {
    return this.status === "running";
  }

  override async executeCommand(
    command: string,
    args: string[] = [],
    options: ExecuteCommandOptions = {},
  ): Promise<CommandResult> {
    const line = (program: string): string => [program, ...args.map(quote)].join(" ");
    // First, because the start hook may set variables.
    await this.ensureRunning();
    const env = { ...this.getEnv(), ...options.env };
    const timeout = options.timeout ?? this.#given.timeout ?? DEFAULT_TIMEOUT_MS;
    const text = line(capableShell(command, args));
    const result = await this.#runner.run(text, { ...options, env, timeout });
    return { ...result, command: line(command) };
  }

  override async writeFiles(
    inputs: SandboxFileInput[],
    { abortSignal: signal }: WriteFilesOptions = {},
  ): Promise<void> {
    for (const { mode } of inputs) if (mode !== undefined) validateSandboxFileMode(mode);
    try {
      signal?.throwIfAborted();
      const { files } = await this.handle();
      for (const { path, content, mode } of inputs) {
        await files.write(this.pathInside(path), content, { mode, signal });
      }
    } catch (error) {
      throw signal?.aborted ? new SandboxAbortError("writeFiles", signal.reason) : error;
    }
  }

  override async mount(filesystem: WorkspaceFilesystem, mountPath: string): Promise<MountResult> {
    const result = await mountFolder(await this.handle(), filesystem, mountPath);
    this.mounts.set(mountPath, {
      filesystem,
      state: result.success ? "mounted" : "error",
      error: result.error,
    });
    return result;
  }

  override async unmount(mountPath: string): Promise<void> {
    await unmountFolder(await this.handle(), mountPath);
    this.mounts.delete(mountPath);
  }

  /** Saves its files under `checkpointName`, in place of the last snapshot. */
  override async snapshot(): Promise<void> {
    const { checkpointName } = this.#given;
    if (!checkpointName) return;
    const sandbox = (await this.inspect()) ? this.current : await this.handle();
    await saveSnapshot(this.#client, sandbox, this.#settings, nameFor(checkpointName));
  }

  /** Another sandbox with the same options, but for its id and its hooks. */
  clone(changes: SandboxCloneOptions = {}): BelljarSandbox {
    const given = this.#given;
    const minutes = changes.idleTimeoutMinutes;
    return new BelljarSandbox({
      ...given,
      onStart: undefined,
      onStop: undefined,
      onDestroy: undefined,
      id: changes.id,
      sandboxId: changes.sandboxId,
      env: changes.env ?? this.getEnv(),
      workingDirectory: changes.workingDirectory ?? this.#settings.workspace ?? undefined,
      checkpointName: changes.checkpointName ?? given.checkpointName,
      seedCheckpointName: changes.seedCheckpointName ?? given.seedCheckpointName,
      options: { ...given.options, ...(minutes && { idle_timeout: minutes * 60 }) },
    });
  }

  override async getInfo(): Promise<SandboxInfo> {
    const info = await this.refresh();
    const { id, name, provider } = this;
    const isAtRest = ["pending", "stopped", "destroyed"].includes(this.status);
    const workingDirectory = info?.workspace ?? this.workingDirectory;
    return {
      id,
      name,
      provider,
      status: info && isAtRest ? (info.state === "running" ? "running" : "stopped") : this.status,
      createdAt: this.#createdAt,
      ...(info && factsOf(info)),
      mounts: (info ? mountPaths(info) : []).map((path) => ({
        path,
        filesystem: this.mounts.get(path)?.filesystem.provider ?? "local",
      })),
      metadata: { ...info, workingDirectory },
    };
  }

  override getInstructions(request?: InstructionsRequest): string {
    const seen = this.seenOptions as Settings | undefined;
    const mayHaveMore = !seen && this.#name !== undefined;
    const usual = describeSandbox(this.workingDirectory, seen ?? this.#settings, mayHaveMore);
    return instruct(this.#given.instructions, usual, request);
  }

  /** @internal Where a path is inside, if it was given as one in the host folder. */
  pathInside(path: string): string {
    const host = this.#settings.workspace ?? undefined;
    return path.startsWith("/") ? rebase(path, host, this.workingDirectory) : path;
  }

  /** @internal As `LocalSandbox` does, it also takes a path to the host folder from Node's own. */
  folderInside(cwd: string): string {
    const host = this.#settings.workspace;
    const isFromHere = host && !isWithin(process.cwd(), host) && isWithin(absolute(cwd), host);
    return this.pathInside(isFromHere ? absolute(cwd) : cwd);
  }

  async #portUrl(port: number): Promise<string | null> {
    if ((await this.refresh())?.state !== "running") return null;
    const [{ ports }, { preview }] = [this.current, this.#given];
    const isNear = this.#client.isOnThisMachine && !preview;
    return (await (isNear ? ports.publish(port) : ports.preview(port, preview))).url;
  }
}
