import { randomUUID } from "node:crypto";

import {
  type CommandResult,
  type ExecuteCommandOptions,
  MastraSandbox,
  type MountManager,
  type MountResult,
  type ProviderStatus,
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
import type { Settings } from "../types.js";
import { acquire } from "./acquire.js";
import { describeSandbox, resourcesOf } from "./description.js";
import { BelljarFilesystem } from "./filesystem.js";
import { mountFolder } from "./mounts.js";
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
export class BelljarSandbox extends MastraSandbox {
  readonly id: string;
  override readonly name = "BelljarSandbox";
  readonly provider = "belljar";
  status: ProviderStatus = "pending";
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
  #sandbox?: Sandbox;

  constructor(options: BelljarSandboxOptions = {}) {
    const processes = new BelljarProcessManager(options.outputEncoding);
    super({ ...options, name: "BelljarSandbox", processes });
    this.id = options.id ?? options.sandboxId ?? `belljar-${randomUUID()}`;
    this.#given = options;
    this.#settings = settingsOf(options);
    this.#client = options.client ?? sharedClient();
    this.#runner = processes;
    this.setWorkingDirectory(this.#settings.workspace ?? PRIVATE_WORKSPACE);
    this.filesystem = new BelljarFilesystem({ sandbox: this, contained: false });
  }

  /** Its name to the command line and the client, once it has started. */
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
    if (!this.#sandbox) throw new SandboxNotReadyError(this.id);
    return this.#sandbox;
  }

  override async start({
    abortSignal: signal,
  }: SandboxStartOptions = {}): Promise<SandboxStartResult> {
    const { id, sandboxId, checkpointName, seedCheckpointName } = this.#given;
    // It may have been removed while it was stopped.
    const resumed = await this.#sandbox?.start({ signal }).catch(ignoring("NOT_FOUND"));
    if (resumed) return { outcome: "connected" };
    const name = sandboxId ?? (id === undefined ? undefined : nameFor(id));
    const seeds = [checkpointName, seedCheckpointName].flatMap((it) => (it ? [nameFor(it)] : []));
    const { sandbox, created } = await acquire(
      this.#client,
      name,
      { ...this.#settings, signal },
      seeds,
    );
    this.#sandbox = sandbox;
    this.setWorkingDirectory((await sandbox.inspect()).workspace);
    return { outcome: created ? "created" : "connected" };
  }

  /** Ends its processes. Its files stay, and the next use starts it again. */
  override async stop(): Promise<void> {
    // Called directly, it would otherwise skip the hook and leave the status as it was.
    if (this.status !== "stopping") return this.status === "destroyed" ? undefined : this._stop();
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
    const text = [command, ...args.map(quote)].join(" ");
    // First, because the start hook may set variables.
    await this.ensureRunning();
    const env = { ...this.getEnv(), ...options.env };
    const timeout = options.timeout ?? this.#given.timeout ?? DEFAULT_TIMEOUT_MS;
    return { ...(await this.#runner.run(text, { ...options, env, timeout })), command: text };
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

  /** Saves its files under `checkpointName`, in place of the last snapshot. */
  override async snapshot(): Promise<void> {
    const { checkpointName } = this.#given;
    if (!checkpointName) return;
    const sandbox =
      this.status === "stopped" && this.#sandbox ? this.#sandbox : await this.handle();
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
    const { id, name, provider, status } = this;
    const info = await this.#sandbox?.inspect().catch(ignoring("NOT_FOUND"));
    const createdAt = info ? new Date(info.created_at_ms) : this.#createdAt;
    const metadata = { ...info, workingDirectory: this.workingDirectory };
    return {
      id,
      name,
      provider,
      status,
      createdAt,
      resources: info && resourcesOf(info),
      metadata,
    };
  }

  override getInstructions(request?: InstructionsRequest): string {
    return instruct(
      this.#given.instructions,
      describeSandbox(this.workingDirectory, this.#settings),
      request,
    );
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
    if (this.status !== "running" || !this.#sandbox) return null;
    return (await this.#sandbox.ports.publish(port)).url;
  }
}
