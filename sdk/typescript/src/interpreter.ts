import { Resource } from "./resource.js";
import { type Decoded, events } from "./transport/lines.js";
import type { Abortable, Options, Schemas } from "./types.js";

export type CellOptions = Options<"POST /v1/sandboxes/{name}/interpreter/run", "code">;
export type CellEvent = Decoded<Schemas["CellLine"]>;
export type ContextOptions = Options<"POST /v1/sandboxes/{name}/interpreter/contexts">;
export type ContextInfo = Schemas["ContextInfo"];
export type Execution = Schemas["Execution"];
export type RichResult = Schemas["RichResult"];

/** Python and JavaScript on Jupyter kernels, with state that lasts between cells. */
export class Interpreter extends Resource {
  /** Code that fails is a result, not an error. Aborting interrupts it. */
  run(code: string, options: CellOptions = {}): Promise<Execution> {
    return this.post("POST /v1/sandboxes/{name}/interpreter/run", { ...options, code });
  }

  /** Yields a cell's output as it comes. Leaving the loop interrupts it. */
  async *stream(
    code: string,
    { signal, ...options }: CellOptions = {},
  ): AsyncGenerator<CellEvent, void> {
    const call = { path: this.path, body: { ...options, code }, signal };
    const reply = await this.connection.open("POST /v1/sandboxes/{name}/interpreter/stream", call);
    yield* events<Schemas["CellLine"]>(reply, signal);
  }

  /** Starts a kernel of its own. Pass its `id` as a cell's `context`. */
  createContext(options: ContextOptions = {}): Promise<ContextInfo> {
    return this.post("POST /v1/sandboxes/{name}/interpreter/contexts", options);
  }

  async contexts({ signal }: Abortable = {}): Promise<ContextInfo[]> {
    const call = { path: this.path, signal };
    const reply = await this.connection.call("GET /v1/sandboxes/{name}/interpreter/contexts", call);
    return reply.contexts;
  }

  /** Drops a context's state. */
  restart(id: string, { signal }: Abortable = {}): Promise<void> {
    const call = { path: { ...this.path, id }, signal };
    return this.connection.call(
      "POST /v1/sandboxes/{name}/interpreter/contexts/{id}/restart",
      call,
    );
  }

  /** Interrupts the cell that a context is running, if there is one. */
  interrupt(id: string, { signal }: Abortable = {}): Promise<void> {
    const call = { path: { ...this.path, id }, signal };
    return this.connection.call(
      "POST /v1/sandboxes/{name}/interpreter/contexts/{id}/interrupt",
      call,
    );
  }

  /** Ends a context, and all that its cells started. */
  remove(id: string, { signal }: Abortable = {}): Promise<void> {
    const call = { path: { ...this.path, id }, signal };
    return this.connection.call("DELETE /v1/sandboxes/{name}/interpreter/contexts/{id}", call);
  }
}
