import { encodeInput } from "./input.js";
import { Resource } from "./resource.js";
import type { Abortable, AppStatus, Options, WorkerOptions, WorkerStatus } from "./types.js";

/** A sandbox's app: an HTTP server behind a URL that lasts. */
export class App extends Resource {
  /** Gets or creates the sandbox, and leads the URL to a new release once that is healthy. */
  deploy(options: Options<"PUT /v1/sandboxes/{name}/app">): Promise<AppStatus> {
    return this.post("PUT /v1/sandboxes/{name}/app", options);
  }

  status({ signal }: Abortable = {}): Promise<AppStatus> {
    return this.connection.call("GET /v1/sandboxes/{name}/app", { path: this.path, signal });
  }

  rollback({ signal }: Abortable = {}): Promise<AppStatus> {
    return this.connection.call("POST /v1/sandboxes/{name}/app/rollback", {
      path: this.path,
      signal,
    });
  }

  restart({ signal }: Abortable = {}): Promise<AppStatus> {
    return this.connection.call("POST /v1/sandboxes/{name}/app/restart", {
      path: this.path,
      signal,
    });
  }

  stop({ signal }: Abortable = {}): Promise<AppStatus> {
    return this.connection.call("POST /v1/sandboxes/{name}/app/stop", { path: this.path, signal });
  }
}

/** A sandbox's workers: programs with an input, limits and an outcome. */
export class Workers extends Resource {
  /** Gets or creates the sandbox, and returns once the program has started. */
  deploy(id: string, { signal, input, ...options }: WorkerOptions): Promise<WorkerStatus> {
    const call = {
      path: { ...this.path, id },
      body: { ...options, ...encodeInput(input) },
      signal,
    };
    return this.connection.call("PUT /v1/sandboxes/{name}/workers/{id}", call);
  }

  list({ signal }: Abortable = {}): Promise<WorkerStatus[]> {
    return this.connection.call("GET /v1/sandboxes/{name}/workers", { path: this.path, signal });
  }

  status(id: string, { signal }: Abortable = {}): Promise<WorkerStatus> {
    const call = { path: { ...this.path, id }, signal };
    return this.connection.call("GET /v1/sandboxes/{name}/workers/{id}", call);
  }

  wait(
    id: string,
    { signal, ...body }: Options<"POST /v1/sandboxes/{name}/workers/{id}/wait"> = {},
  ): Promise<WorkerStatus> {
    const call = { path: { ...this.path, id }, body, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/workers/{id}/wait", call);
  }

  cancel(id: string, { signal }: Abortable = {}): Promise<WorkerStatus> {
    const call = { path: { ...this.path, id }, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/workers/{id}/cancel", call);
  }

  /** Runs the same release, command and input again, under a new id. */
  relaunch(id: string, newId: string, { signal }: Abortable = {}): Promise<WorkerStatus> {
    const call = { path: { ...this.path, id }, body: { id: newId }, signal };
    return this.connection.call("POST /v1/sandboxes/{name}/workers/{id}/relaunch", call);
  }
}
