import { Resource } from "./resource.js";
import type { Body, Reply } from "./transport/routes.js";
import type { Abortable, ToolOutput } from "./types.js";

/** A sandbox's tools for a model. */
export class Tools extends Resource {
  /** Each with its schemas, and the instructions that go with them. */
  list({ signal }: Abortable = {}): Promise<Reply<"GET /v1/sandboxes/{name}/tools">> {
    return this.connection.call("GET /v1/sandboxes/{name}/tools", { path: this.path, signal });
  }

  call(
    tool: string,
    input: Record<string, unknown> = {},
    { signal }: Abortable = {},
  ): Promise<ToolOutput> {
    const call = { path: { ...this.path, tool }, body: input, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/tools/{tool}", call);
  }

  /** Sends one MCP message, and returns the answer if it has one, with its structured content. */
  mcp(
    message: Body<"POST /v1/sandboxes/{name}/mcp">,
    { signal, structured = true }: Abortable & { structured?: boolean } = {},
  ): Promise<unknown> {
    const call = { path: this.path, query: { structured }, body: message, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/mcp", call);
  }
}
