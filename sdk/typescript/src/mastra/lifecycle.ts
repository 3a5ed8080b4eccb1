import {
  MastraSandbox,
  type MastraSandboxOptions,
  type ProviderStatus,
  type SandboxStartOptions,
  type SandboxStartResult,
} from "@mastra/core/workspace";

import type { SandboxInfo } from "../types.js";
import { StopTimer } from "./stop-timer.js";

/**
 * Mastra's lifecycle trusts `status`, which tells only what this instance has done. Other instances
 * and the server start, stop and remove the sandbox too, so each step here asks the server first.
 */
export abstract class SharedSandbox extends MastraSandbox {
  status: ProviderStatus = "pending";
  readonly #timer = new StopTimer(this);
  /** The sandbox as this instance last started it. */
  #started?: SandboxInfo;
  /** Its options as last seen, once this instance has brought them into line with its own. */
  protected seenOptions?: SandboxInfo["options"];
  readonly #onStop: MastraSandboxOptions["onStop"];

  constructor(options: MastraSandboxOptions & { name: string }) {
    super(options);
    this.#onStop = options.onStop;
  }

  /** Undefined if there is no such sandbox. */
  protected abstract inspect(): Promise<SandboxInfo | undefined>;

  /** For `start` to call. Returns whether it is another sandbox than the last time. */
  protected noteStart(info: SandboxInfo): boolean {
    const isAnother = info.created_at_ms !== this.#started?.created_at_ms;
    this.#started = info;
    this.seenOptions = info.options;
    this.#timer.set(info);
    return isAnother;
  }

  /** Asks the server about it. If it has stopped meanwhile, so does `status`, and `onStop` is told. */
  async refresh(): Promise<SandboxInfo | undefined> {
    const [started, wasStarting] = [this.#started, this._startPromise];
    const info = await this.inspect();
    // An answer from before the end of a start says nothing of that run.
    if (wasStarting || this._startPromise || started !== this.#started) return info;
    if (this.status !== "running") this.#timer.clear();
    else if (info?.state === "running" && info.created_at_ms === started?.created_at_ms) {
      this.seenOptions = info.options;
      this.#timer.set(info);
    } else {
      this.#timer.clear();
      this._stopPromise = this.#noteStop().finally(() => (this._stopPromise = undefined));
      await this._stopPromise;
    }
    return info;
  }

  override async ensureRunning(): Promise<void> {
    await this.#confirmRunning();
    return super.ensureRunning();
  }

  override async _start(options?: SandboxStartOptions): Promise<SandboxStartResult | void> {
    if (this.status === "running") await this.#confirmRunning();
    return super._start(options);
  }

  override async _stop(): Promise<void> {
    if (this.status === "destroyed") return;
    if (this.status === "stopped" && (await this.inspect())?.state === "running") {
      if (this.status === "stopped") this.status = "pending";
    }
    return super._stop();
  }

  override async _destroy(): Promise<void> {
    // Mastra takes it that one which is pending has nothing to remove.
    if (this.status === "pending" && (await this.inspect())) {
      if (this.status === "pending") this.status = "stopped";
    }
    return super._destroy();
  }

  async #confirmRunning(): Promise<void> {
    if (this.status !== "running" || this._startPromise) return;
    await this.refresh();
    // Another call may have been the first to learn of a stop.
    await this._stopPromise;
  }

  async #noteStop(): Promise<void> {
    this.status = "stopping";
    try {
      await this.#onStop?.({ sandbox: this });
    } catch (error) {
      this.logger.warn("The onStop hook failed", { error });
    }
    this.status = "stopped";
  }
}
