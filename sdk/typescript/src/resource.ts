import type { Connection } from "./transport/connection.js";
import type { Body, Path, Reply, Route } from "./transport/routes.js";
import type { Abortable } from "./types.js";

/** A handle to something in a sandbox. Making one asks the server nothing. */
export abstract class Resource<Names = { name: string }> {
  readonly #connection: Connection;
  readonly #path: Names;

  /** @internal */
  constructor(connection: Connection, path: Names) {
    this.#connection = connection;
    this.#path = path;
  }

  /** @internal */
  protected get connection(): Connection {
    return this.#connection;
  }

  /** @internal */
  protected get path(): Names {
    return this.#path;
  }

  /** @internal Calls a route of this resource whose body is the options, but for their signal. */
  protected post<R extends Route>(route: R, options: Body<R> & Abortable): Promise<Reply<R>> {
    const { signal, ...body } = options as Abortable;
    return this.#connection.call(route, {
      path: this.#path as Path<R>,
      body: body as Body<R>,
      signal,
    });
  }
}
