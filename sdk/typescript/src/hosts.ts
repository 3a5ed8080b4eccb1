import { Resource } from "./resource.js";
import type { Abortable, WaitingHost } from "./types.js";

/** The hosts that a sandbox may reach. Changes take effect at once. */
export class Hosts extends Resource {
  /** With `save`, it also writes them to the workspace's `belljar.toml`, and gives that path. */
  allow(
    hosts: string[],
    options: { save?: boolean } & Abortable = {},
  ): Promise<{ saved_in?: string | null }> {
    return this.post("POST /v1/sandboxes/{name}/hosts/allow", { ...options, hosts });
  }

  /** Ends their connections, waiting ones too, and drops their secrets. */
  deny(hosts: string[], options: Abortable = {}): Promise<void> {
    return this.post("POST /v1/sandboxes/{name}/hosts/deny", { ...options, hosts });
  }

  /** Those that connections are waiting for, in a sandbox that has `ask`. */
  waiting({ signal }: Abortable = {}): Promise<WaitingHost[]> {
    const call = { path: this.path, signal };
    return this.connection.call("GET /v1/sandboxes/{name}/hosts/waiting", call);
  }
}
