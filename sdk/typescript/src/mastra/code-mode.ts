import {
  type CodeModeConfig,
  type CodeModeToolResult,
  type CodeModeTransport,
  createCodeMode as createMastraCodeMode,
  sanitizeToolId,
} from "@mastra/core/tools";

import { describe, invalid } from "../error.js";
import type { CodeOptions, HostTool } from "../types.js";
import { duration } from "./processes.js";
import { BelljarSandbox } from "./sandbox.js";

/** The engine and the limits. The timeout is Mastra's. */
export type BelljarCodeModeOptions = Omit<
  CodeOptions,
  "tools" | "sandbox_tools" | "timeout" | "onLog" | "signal"
>;

type Run = Parameters<CodeModeTransport["run"]>[0];

/** Runs Mastra's Code Mode programs in a `BelljarSandbox`, on any provider. */
export class BelljarCodeModeTransport implements CodeModeTransport {
  readonly #options: BelljarCodeModeOptions;

  constructor(options: BelljarCodeModeOptions = {}) {
    this.#options = options;
  }

  async run(run: Run): Promise<CodeModeToolResult> {
    const { sandbox, program, toolIds, timeout, abortSignal: signal } = run;
    if (!(sandbox instanceof BelljarSandbox)) {
      throw invalid(
        `this transport needs a BelljarSandbox, and was given ${sandbox?.name ?? "none"}`,
      );
    }
    const logs: string[] = [];
    try {
      const { success, result, error } = await (
        await sandbox.handle()
      ).code.run(program, {
        ...this.#options,
        // Under the names that Mastra has declared to the model.
        tools: Object.fromEntries(toolIds.map((id) => [sanitizeToolId(id), hostTool(id, run)])),
        sandbox_tools: false,
        timeout: duration(timeout),
        onLog: (text) => logs.push(text),
        signal,
      });
      if (!error) return { success, result, logs };
      return {
        success,
        logs,
        error: { name: error.name, message: error.message, line: error.line ?? undefined },
      };
    } catch (error) {
      if (!signal?.aborted) throw error;
      return {
        success: false,
        logs,
        error: { name: "AbortError", message: describe(signal.reason) },
      };
    }
  }
}

/** Mastra's `createCodeMode`, with Belljar's transport unless it is given another. */
export function createCodeMode(
  config: CodeModeConfig,
  transport: CodeModeTransport = new BelljarCodeModeTransport(),
): ReturnType<typeof createMastraCodeMode> {
  return createMastraCodeMode(config, transport);
}

function hostTool(id: string, { dispatch, onExternalCall, onExternalResult }: Run): HostTool {
  return {
    async execute(input) {
      const began = Date.now();
      observe(() => onExternalCall?.(id, input));
      try {
        const value = await dispatch(id, input);
        observe(() => onExternalResult?.(id, Date.now() - began));
        return value;
      } catch (error) {
        observe(() => onExternalResult?.(id, Date.now() - began, error));
        throw error;
      }
    },
  };
}

function observe(hook: () => void): void {
  try {
    hook();
  } catch {
    // Tracing that fails must not change what a program does.
  }
}
