import { Resource } from "./resource.js";
import type { Reply } from "./transport/routes.js";
import type { Abortable, Options, SessionStatus } from "./types.js";

type Step = "commit" | "fetch" | "sync" | "push" | "pr" | "retire";
type StepOptions<S extends Step> = Options<`POST /v1/sandboxes/{name}/session/${S}`>;
type StepReply<S extends Step> = Promise<Reply<`POST /v1/sandboxes/{name}/session/${S}`>>;

/** A sandbox's Git checkout. The server fetches and pushes, so the sandbox gets no credential. */
export class Session extends Resource {
  /** Gets or creates the sandbox, with the checkout as its private workspace. */
  start(
    options: Options<"PUT /v1/sandboxes/{name}/session">,
  ): Promise<Reply<"PUT /v1/sandboxes/{name}/session">> {
    return this.post("PUT /v1/sandboxes/{name}/session", options);
  }

  /** Against the remote as it was last fetched. */
  status({ signal }: Abortable = {}): Promise<SessionStatus> {
    return this.connection.call("GET /v1/sandboxes/{name}/session", { path: this.path, signal });
  }

  commit(options: StepOptions<"commit">): StepReply<"commit"> {
    return this.post("POST /v1/sandboxes/{name}/session/commit", options);
  }

  fetch(options: StepOptions<"fetch"> = {}): StepReply<"fetch"> {
    return this.post("POST /v1/sandboxes/{name}/session/fetch", options);
  }

  /** Merges the remote's commits. A merge that conflicts is undone. */
  sync(options: StepOptions<"sync"> = {}): StepReply<"sync"> {
    return this.post("POST /v1/sandboxes/{name}/session/sync", options);
  }

  push(options: StepOptions<"push"> = {}): StepReply<"push"> {
    return this.post("POST /v1/sandboxes/{name}/session/push", options);
  }

  /** Pushes, and opens a pull request or finds the open one. */
  pr(options: StepOptions<"pr">): StepReply<"pr"> {
    return this.post("POST /v1/sandboxes/{name}/session/pr", options);
  }

  /** Saves unpushed work as a bundle, runs the teardown, and stops or deletes the sandbox. */
  retire(options: StepOptions<"retire"> = {}): StepReply<"retire"> {
    return this.post("POST /v1/sandboxes/{name}/session/retire", options);
  }
}
