import { constants } from "node:os";

import type { Outcome } from "../types.js";

export function isRunning({ state }: Outcome): boolean {
  return state === "starting" || state === "running";
}

/** As the command line has it. */
export function exitStatus({ state, exit_code, signal }: Outcome): number {
  if (state === "timed_out") return 124;
  const number = (constants.signals as Record<string, number | undefined>)[signal ?? ""];
  return exit_code ?? (number === undefined ? 125 : 128 + number);
}

/** What the sandbox did to a program. Mastra shows a model only the output and the exit code. */
export function notes({ state, limit, denied_hosts, hints = [] }: Outcome): string[] {
  return [
    state === "timed_out" && "the command timed out",
    state === "lost" && "the sandbox died under the command",
    limit && `the command was ended by its limit on ${limit.replace("_", " ")}`,
    denied_hosts.length > 0 && `the sandbox denied access to ${denied_hosts.join(", ")}`,
    ...hints,
  ].flatMap((note) => (note ? [`belljar: ${note}\n`] : []));
}
