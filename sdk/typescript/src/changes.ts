import { Resource } from "./resource.js";
import { whole } from "./transport/http.js";
import type {
  Abortable,
  Applied,
  Change,
  Commit,
  GitRef,
  Hunk,
  Options,
  SyncedChanges,
  Undone,
} from "./types.js";

type Part = Abortable & {
  /** Only these, with what is in them. */
  path?: string | string[];
};

type Selection = Part & {
  /** Also `.git` and ignored paths, which are otherwise summarised. */
  all?: boolean;
  /** Compare the sandbox with this checkpoint. */
  from?: string;
};

/** A list that came out empty must not be taken for everything, so it is sent as an empty path. */
function queryFor<T extends Part>({ path, ...rest }: T): Omit<T, "path"> & { path?: string[] } {
  if (path === undefined) return rest;
  return { ...rest, path: path.length > 0 ? [path].flat() : [""] };
}

/** What a sandbox with `overlay` holds back from its host folder. */
export class Changes extends Resource {
  /** With `stat`, each has its counts of lines. */
  list({ signal, ...part }: Selection & { stat?: boolean } = {}): Promise<Change[]> {
    return this.connection.call("GET /v1/sandboxes/{name}/changes", {
      path: this.path,
      query: queryFor(part),
      signal,
    });
  }

  /** A patch that `git apply` accepts. */
  async patch({ signal, ...part }: Selection = {}): Promise<Uint8Array> {
    const call = { path: this.path, query: queryFor(part), signal };
    return whole(
      await this.connection.open("GET /v1/sandboxes/{name}/changes/patch", call),
      signal,
    );
  }

  /** The parts that `apply` and `discard` take as `hunks`, and the digest for their `expect`. */
  hunks({ signal, ...part }: Part = {}): Promise<{ digest: string; hunks: Hunk[] }> {
    const call = { path: this.path, query: queryFor(part), signal };
    return this.connection.call("GET /v1/sandboxes/{name}/changes/hunks", call);
  }

  /** One side of a changed file. With `from`, the old side is that checkpoint's. */
  async file(
    path: string,
    side: "old" | "new",
    { signal, from }: { from?: string } & Abortable = {},
  ): Promise<Buffer> {
    const call = { path: this.path, query: { path, side, from }, signal };
    return whole(await this.connection.open("GET /v1/sandboxes/{name}/changes/file", call));
  }

  /** The commits that the host's own branches lack, the newest first. */
  commits({ signal }: Abortable = {}): Promise<Commit[]> {
    const call = { path: this.path, signal };
    return this.connection.call("GET /v1/sandboxes/{name}/changes/commits", call);
  }

  /** Brings the commits to the host's branch `belljar/NAME`, and leaves its files alone. */
  fetch({ signal }: Abortable = {}): Promise<GitRef[]> {
    const call = { path: this.path, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/changes/fetch", call);
  }

  /** Names them as they are. With it as `expect`, `apply` takes no others. */
  async digest({ signal, ...part }: Part = {}): Promise<string> {
    const call = { path: this.path, query: queryFor(part), signal };
    return (await this.connection.call("GET /v1/sandboxes/{name}/changes/digest", call)).digest;
  }

  /** Merges them into the host folder. The sandbox keeps running. */
  apply(options: Options<"POST /v1/sandboxes/{name}/changes/apply"> = {}): Promise<Applied> {
    return this.post("POST /v1/sandboxes/{name}/changes/apply", options);
  }

  /** Merges the host's newer files and commits into the sandbox, and restarts it. */
  sync(options: Options<"POST /v1/sandboxes/{name}/changes/sync"> = {}): Promise<SyncedChanges> {
    return this.post("POST /v1/sandboxes/{name}/changes/sync", options);
  }

  /** Takes back the last apply or, in a direct workspace, all that changed since the start. */
  undo(options: Options<"POST /v1/sandboxes/{name}/changes/undo"> = {}): Promise<Undone> {
    return this.post("POST /v1/sandboxes/{name}/changes/undo", options);
  }

  /** Stops the sandbox, and drops them. */
  discard(options: Options<"POST /v1/sandboxes/{name}/changes/discard"> = {}): Promise<void> {
    return this.post("POST /v1/sandboxes/{name}/changes/discard", options);
  }
}
