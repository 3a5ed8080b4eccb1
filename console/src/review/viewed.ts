// Marks on files that have been viewed. One holds while both sides of its file stay as they were.

import { useQuery } from "@tanstack/react-query";

import type { Sandbox, Schemas } from "../lib/api";
import { useKept } from "../lib/hooks";
import { readHunks, useHunks } from "./hunks";

type Change = Schemas["Change"];

interface Mark {
  stamp: string;
  /** The review in which it was made. In any other, the stamp has to be checked. */
  basis: string;
}

interface Review {
  from?: string;
  digest?: string;
  changes: Change[];
  chosen?: Change;
}

/** A hunk's id has a digest of the whole of both sides. */
const stampOf = ({ path, summarised }: Change, hunks: Schemas["Hunk"][]): string =>
  String(summarised ?? hunks.filter(({ change }) => change.path === path).map(({ id }) => id));

export function useViewed(
  { name, created_at_ms }: Sandbox,
  { from, digest, changes, chosen }: Review,
): { isViewed: (change: Change) => boolean; toggleViewed: () => void } {
  const [kept, keep] = useKept<[string, Mark][]>(`marks ${name} ${created_at_ms}`, []);
  const [marks, basis] = [new Map(kept), `${digest} ${from ?? ""}`];
  const older = changes.filter(({ path }) => (marks.get(path)?.basis ?? basis) !== basis);
  const { data: stamps } = useQuery({
    queryKey: ["read", name, { basis }],
    queryFn: async () => {
      const files = older.filter((change) => !change.summarised);
      const hunks = files.length > 0 ? (await readHunks(name, from, files)).hunks : [];
      return new Map(older.map((change) => [change.path, stampOf(change, hunks)]));
    },
    enabled: older.length > 0,
  });
  const onScreen = useHunks(name, from, chosen).data?.hunks ?? (chosen?.summarised ? [] : null);
  const shown = chosen && onScreen ? stampOf(chosen, onScreen) : undefined;

  const isViewed = (change: Change): boolean => {
    const mark = marks.get(change.path);
    if (!mark) return false;
    if (change === chosen && shown !== undefined) return mark.stamp === shown;
    return mark.basis === basis || mark.stamp === stamps?.get(change.path);
  };
  const toggleViewed = (): void => {
    if (!chosen || shown === undefined) return;
    const others = kept.filter(([path]) => path !== chosen.path);
    keep(isViewed(chosen) ? others : [...others, [chosen.path, { stamp: shown, basis }]]);
  };
  return { isViewed, toggleViewed };
}
