import type { Connection } from "./transport/connection.js";
import type { Abortable, NewToken, Options, TenantInfo, TokenInfo } from "./types.js";

/** A server's tenants and their tokens. Only the operator's token can use this. */
export class Tenants {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Each with its quota, and what it uses of that. */
  list({ signal }: Abortable = {}): Promise<TenantInfo[]> {
    return this.#connection.call("GET /v1/tenants", { signal });
  }

  createToken(
    tenant: string,
    { signal, ...body }: Options<"POST /v1/tokens", "tenant"> = {},
  ): Promise<NewToken> {
    return this.#connection.call("POST /v1/tokens", { body: { tenant, ...body }, signal });
  }

  tokens({ signal }: Abortable = {}): Promise<TokenInfo[]> {
    return this.#connection.call("GET /v1/tokens", { signal });
  }

  revokeToken(id: string, { signal }: Abortable = {}): Promise<void> {
    return this.#connection.call("DELETE /v1/tokens/{id}", { path: { id }, signal });
  }
}
