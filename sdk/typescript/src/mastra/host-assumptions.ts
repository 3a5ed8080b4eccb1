// Where Mastra's own code takes it that a sandbox is the machine that Mastra runs on.

import { basename } from "node:path";

import { BelljarError, describe } from "../error.js";

const LSP_HEADER = /^Content-Length: \d+\r\n\r\n$/;

/**
 * Edits a process's stdin. Mastra gives a language server its own process id, and the server, which
 * cannot see that process, concludes that its client has died. The protocol allows `null` instead.
 */
export class LanguageServerInput {
  #isFirst = true;
  #header?: string;

  /** What to send in place of `data`. The first message's header waits for its body. */
  pass(data: string): string {
    const [isFirst, header] = [this.#isFirst, this.#header];
    [this.#isFirst, this.#header] = [false, undefined];
    if (isFirst && LSP_HEADER.test(data)) {
      this.#header = data;
      return "";
    }
    if (header === undefined) return data;
    const start = '"method":"initialize","params":{"processId":';
    const body = data.replace(`${start}${process.pid},`, `${start}null,`);
    return (header === headerOf(data) ? headerOf(body) : header) + body;
  }
}

function headerOf(body: string): string {
  return `Content-Length: ${Buffer.byteLength(body)}\r\n\r\n`;
}

/**
 * Shell text to run in place of `command`. Mastra's worker deploy asks `sh` for a signal by name,
 * which dash alone cannot answer. Commands run in bash wherever there is one, and it sets `BASH`.
 */
export function capableShell(command: string, [flag, script = ""]: string[]): string {
  const namesSignal = command === "sh" && flag === "-c" && /\bkill -l [A-Z]/.test(script);
  return namesSignal ? '"${BASH:-sh}" ${BASH:+--posix}' : command;
}

/** For `catch`: Mastra's own Code Mode transport runs its program from a folder of the host's. */
export function explainingCodeMode(cwd = ""): (error: unknown) => never {
  return (cause) => {
    const isMissing = cause instanceof BelljarError && cause.message.includes(cwd);
    if (!isMissing || !basename(cwd).startsWith("mastra-code-mode-")) throw cause;
    const message = `Mastra's own Code Mode needs the host's files: ${describe(cause)}`;
    const hint = 'import createCodeMode from "belljar/mastra"';
    throw new BelljarError({ code: "FEATURE_NOT_SUPPORTED", message, hint }, cause);
  };
}
