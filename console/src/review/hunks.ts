// The hunks of changed files.

import { useQuery, type UseQueryResult } from "@tanstack/react-query";

import { api, body, type Schemas } from "../lib/api";

type Change = Schemas["Change"];
type HunkList = Schemas["HunkList"];

/** More might not fit in an address. */
const MOST_PATHS = 40;

export const pathsOf = ({ path, renamed_from }: Change): string[] =>
  renamed_from ? [renamed_from, path] : [path];

/** A name that is not UTF-8 comes with replacement characters, and the server knows no such path. */
export const isNameable = (change: Change): boolean => !pathsOf(change).join().includes("\ufffd");

export async function readHunks(
  name: string,
  from: string | undefined,
  changes: Change[],
): Promise<HunkList> {
  const paths = changes.flatMap(pathsOf);
  const canName = paths.length <= MOST_PATHS && changes.every(isNameable);
  const params = { path: { name }, query: { path: canName ? paths : undefined, from } };
  const list = await body(api.GET("/v1/sandboxes/{name}/changes/hunks", { params }));
  if (canName) return list;
  const wanted = new Set(paths);
  return { ...list, hunks: list.hunks.filter(({ change }) => wanted.has(change.path)) };
}

export const useHunks = (
  name: string,
  from: string | undefined,
  change: Change | undefined,
): UseQueryResult<HunkList> =>
  useQuery({
    queryKey: ["read", name, from, change?.path],
    queryFn: () => readHunks(name, from, [change as Change]),
    enabled: change !== undefined && !change.summarised,
  });
