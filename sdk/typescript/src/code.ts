import { BelljarError, describe } from "./error.js";
import { Resource } from "./resource.js";
import type { Channel } from "./transport/channel.js";
import type { CodeOptions, HostTool, Report, Schemas } from "./types.js";

type Message = Schemas["CodeMessage"];
type Event = Schemas["CodeEvent"];
type Call = Extract<Event, { type: "call" }>;

/** Code Mode: a TypeScript program runs in the sandbox, and calls tools that run here. */
export class Code extends Resource {
  /** A program that fails is a result, not an error. */
  async run(code: string, { signal, tools, onLog, ...options }: CodeOptions = {}): Promise<Report> {
    const call = { path: this.path, signal };
    if (!tools && !onLog && !("sandbox_tools" in options)) {
      const body = { ...options, code };
      return this.connection.call("POST /v1/sandboxes/{name}/code", { ...call, body });
    }
    const start: Message = { ...options, type: "start", code, tools: declare(tools) };
    const channel = await this.connection.channel("GET /v1/sandboxes/{name}/code", call);
    const program = new AbortController();
    const report = new Promise<Report>((resolve, fail) => {
      const event = (event: Event): void => {
        if (event.type === "log") onLog?.(event.text);
        else if (event.type === "call")
          void answer(channel, event, tools?.[event.tool], program.signal);
        else if (event.type === "error") throw new BelljarError(event.error);
        else if (event.type === "ended") {
          const { type: _, ...report } = event;
          channel.release();
          resolve(report);
        }
      };
      channel.begin(start, { event, fail }, signal);
    });
    return report.finally(() => program.abort(PROGRAM_ENDED));
  }

  /** The functions that a program can call, as TypeScript for a model to read. */
  async declarations(
    options: Pick<CodeOptions, "tools" | "sandbox_tools" | "signal"> = {},
  ): Promise<string> {
    const body = { ...options, tools: declare(options.tools) };
    return (await this.post("POST /v1/sandboxes/{name}/code/declarations", body)).declarations;
  }
}

const PROGRAM_ENDED = new DOMException("the program has ended", "AbortError");

function declare(tools: Record<string, HostTool> = {}): Schemas["ClientTool"][] {
  return Object.entries(tools).map(([name, { description, input_schema, output_schema }]) => {
    return { name, description, input_schema, output_schema };
  });
}

async function answer(
  channel: Channel,
  { id, tool: name, arguments: input }: Call,
  tool: HostTool | undefined,
  signal: AbortSignal,
): Promise<void> {
  try {
    if (!tool) throw new Error(`there is no tool named ${name}`);
    const value = (await tool.execute(input, { signal })) ?? null;
    if (!signal.aborted) channel.send<Message>({ type: "result", id, value });
  } catch (error) {
    if (!signal.aborted) channel.send<Message>({ type: "failure", id, message: describe(error) });
  }
}
