import { Resource } from "./resource.js";
import type { Abortable, Options, Preview, PublishedPort } from "./types.js";

/** A sandbox's ports that are published on the server's host. */
export class Ports extends Resource {
  /** Repeated, it gives the same URL. */
  publish(
    port: number,
    { signal, ...body }: Options<"PUT /v1/sandboxes/{name}/ports/{port}"> = {},
  ): Promise<PublishedPort> {
    const call = { path: { ...this.path, port }, body, signal };
    return this.connection.call("PUT /v1/sandboxes/{name}/ports/{port}", call);
  }

  /** A link to the port on the server itself. Repeated, it gives a new link to the same origin. */
  preview(
    port: number,
    { signal, ...body }: Options<"POST /v1/sandboxes/{name}/previews", "port"> = {},
  ): Promise<Preview> {
    const call = { path: this.path, body: { port, ...body }, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/previews", call);
  }

  /** Ends a preview, with all its links. */
  removePreview(port: number, { signal }: Abortable = {}): Promise<void> {
    const call = { path: { ...this.path, port }, signal };
    return this.connection.call("DELETE /v1/sandboxes/{name}/previews/{port}", call);
  }

  list({ signal }: Abortable = {}): Promise<PublishedPort[]> {
    return this.connection.call("GET /v1/sandboxes/{name}/ports", { path: this.path, signal });
  }

  close(port: number, { signal }: Abortable = {}): Promise<void> {
    const call = { path: { ...this.path, port }, signal };
    return this.connection.call("DELETE /v1/sandboxes/{name}/ports/{port}", call);
  }
}
