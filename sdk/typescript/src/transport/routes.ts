// Reads each route's parameters, body and reply off the OpenAPI document, so that a request which
// the server would not understand does not compile.

import { invalid } from "../error.js";
import type { paths } from "../openapi.js";

type Method = "get" | "put" | "post" | "patch" | "delete";

/** Such as `"GET /v1/sandboxes"`. */
export type Route = {
  [P in keyof paths]: {
    [M in Method]: paths[P][M] extends { responses: unknown } ? `${Uppercase<M>} ${P}` : never;
  }[Method];
}[keyof paths];

type Operation<R extends Route> = R extends `${infer M} ${infer P extends keyof paths}`
  ? paths[P][Lowercase<M> & Method]
  : never;

type Json<T> = T extends { content: { "application/json": infer Value } } ? Value : void;
type Field<T, K extends string> = K extends keyof T ? NonNullable<T[K]> : never;
type Successes<T> = T[keyof T & (200 | 201 | 202 | 204)];

export type Path<R extends Route> = Field<Field<Operation<R>, "parameters">, "path">;
export type Query<R extends Route> = Field<Field<Operation<R>, "parameters">, "query">;
export type Body<R extends Route> = Json<Field<Operation<R>, "requestBody">>;
export type Reply<R extends Route> = Json<Successes<Field<Operation<R>, "responses">>>;

/** The method, and the path with its parameters and query. */
export function locate(route: Route, path: object = {}, query: object = {}): [string, string] {
  const [method, template] = route.split(" ") as [string, string];
  const filled = template.replace(/\{(\w+)\}/g, (_, key: string) => {
    const value = String((path as Record<string, unknown>)[key]);
    // These would lead to another route.
    if (/^\.{0,2}$/.test(value)) throw invalid(`"${value}" cannot be a name or an id`);
    return encodeURIComponent(value.toWellFormed());
  });
  const given = Object.entries(query).flatMap(([key, value]: [string, unknown]) =>
    [value ?? []].flat().map((item) => [key, item]),
  );
  const search = new URLSearchParams(given as [string, string][]).toString();
  return [method, search ? `${filled}?${search}` : filled];
}
