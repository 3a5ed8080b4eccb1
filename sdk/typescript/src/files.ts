import type { IncomingMessage } from "node:http";

import { invalid } from "./error.js";
import { Resource } from "./resource.js";
import { pieces, whole } from "./transport/http.js";
import type { Abortable, Content, Entry, Metadata, WriteOptions } from "./types.js";

type ReadOptions = Abortable & {
  /** How many bytes to skip. */
  offset?: number;
};

/** A sandbox's files, with its programs' rights. A relative path starts from the workspace. */
export class Files extends Resource {
  async read(path: string, { offset, signal }: ReadOptions = {}): Promise<Uint8Array> {
    return whole(await this.#open(path, { offset, signal }), signal);
  }

  /** As UTF-8, without a byte-order mark. */
  async readText(path: string, options?: ReadOptions): Promise<string> {
    return new TextDecoder().decode(await this.read(path, options));
  }

  /** For a file of any size. */
  async *stream(path: string, options: ReadOptions = {}): AsyncGenerator<Uint8Array, void> {
    yield* pieces(await this.#open(path, options), options.signal);
  }

  /** Makes its folders. Unless it appends, the file appears whole or not at all. */
  async write(path: string, content: Content, options: WriteOptions = {}): Promise<void> {
    const { signal, mode, ...flags } = options;
    if (mode !== undefined && !Number.isInteger(mode))
      throw invalid("a mode is a number, such as 0o644");
    const call = {
      path: this.path,
      query: { ...flags, path, mode: mode?.toString(8) },
      content,
      signal,
    };
    await this.connection.call("PUT /v1/sandboxes/{name}/files", call);
  }

  /** With `follow: false`, of a link itself. */
  stat(path: string, { follow, signal }: { follow?: boolean } & Abortable = {}): Promise<Metadata> {
    const call = { path: this.path, query: { path, follow }, signal };
    return this.connection.call("GET /v1/sandboxes/{name}/files/stat", call);
  }

  /** Where a path leads, through every link. It need not exist. */
  async realPath(path: string, { signal }: Abortable = {}): Promise<string> {
    const call = { path: this.path, query: { path }, signal };
    return (await this.connection.call("GET /v1/sandboxes/{name}/files/real-path", call)).path;
  }

  /** A folder's entries, by name. The sandbox chose the names: do not trust them as host paths. */
  list(path = ".", { signal }: Abortable = {}): Promise<Entry[]> {
    const call = { path: this.path, query: { path }, signal };
    return this.connection.call("GET /v1/sandboxes/{name}/files/list", call);
  }

  /** Makes a folder and its parents, unless they exist. */
  mkdir(path: string, { signal }: Abortable = {}): Promise<void> {
    const call = { path: this.path, body: { path }, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/files/mkdir", call);
  }

  rename(from: string, to: string, { signal }: Abortable = {}): Promise<void> {
    const call = { path: this.path, body: { from, to }, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/files/rename", call);
  }

  /** Copies a file or a whole folder. `to` is the copy's own path, and files there are replaced. */
  copy(from: string, to: string, { signal }: Abortable = {}): Promise<void> {
    const call = { path: this.path, body: { from, to }, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/files/copy", call);
  }

  remove(
    path: string,
    { recursive, signal }: { recursive?: boolean } & Abortable = {},
  ): Promise<void> {
    const call = { path: this.path, query: { path, recursive }, signal };
    return this.connection.call("DELETE /v1/sandboxes/{name}/files", call);
  }

  #open(path: string, { offset, signal }: ReadOptions): Promise<IncomingMessage> {
    const call = { path: this.path, query: { path, offset }, signal };
    return this.connection.open("GET /v1/sandboxes/{name}/files", call);
  }
}
