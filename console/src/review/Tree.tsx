// The changed files, by folder.

import { type ReactNode, useMemo, useState } from "react";

import { type Address, href } from "../lib/address";
import type { Schemas } from "../lib/api";
import { Rows } from "../parts/Rows";
import { Text } from "../parts/Text";

type Change = Schemas["Change"];

interface Row {
  path: string;
  depth: number;
  change?: Change;
}

interface Props {
  changes: Change[];
  here: Address;
  isViewed: (change: Change) => boolean;
}

export const kindOf = (change: Change): string => (change.renamed_from ? "renamed" : change.change);

function arrange(changes: Change[], closed: Set<string>): Row[] {
  const [rows, seen] = [[] as Row[], new Set<string>()];
  for (const change of changes) {
    const parts = change.path.split("/").filter(Boolean);
    const folders = parts.slice(0, -1).map((_, depth) => `${parts.slice(0, depth + 1).join("/")}/`);
    const closedAt = folders.findIndex((folder) => closed.has(folder));
    folders.slice(0, closedAt < 0 ? undefined : closedAt + 1).forEach((path, depth) => {
      if (seen.size < seen.add(path).size) rows.push({ path, depth });
    });
    if (closedAt < 0) rows.push({ path: change.path, depth: folders.length, change });
  }
  return rows;
}

export function Tree({ changes, here, isViewed }: Props): ReactNode {
  const [closed, setClosed] = useState(new Set<string>());
  const rows = useMemo(() => arrange(changes, closed), [changes, closed]);
  const toggle = (folder: string): void => {
    const next = new Set(closed);
    if (!next.delete(folder)) next.add(folder);
    setClosed(next);
  };
  const shown = rows.findIndex((row) => row.change && row.path === here.file);
  return (
    <Rows
      label="Changed files"
      items={rows}
      height={30}
      shown={shown}
      keyOf={(row) => `${!row.change}${row.path}`}
    >
      {({ path, depth, change }) => {
        const style = { paddingLeft: 8 + 14 * Math.min(depth, 10) };
        const name = (
          <span className="clip grow">
            <Text>{path.split("/").findLast(Boolean) ?? path}</Text>
          </span>
        );
        return change ? (
          <a
            className="row"
            style={style}
            aria-current={path === here.file}
            href={href({ ...here, file: path })}
          >
            <span className={`letter ${kindOf(change)}`} role="img" aria-label={kindOf(change)}>
              {kindOf(change)[0].toUpperCase()}
            </span>
            {name}
            {change.starts_programs && <span className="pill warn">runs</span>}
            {change.conflict && <span className="pill bad">conflict</span>}
            {isViewed(change) && (
              <span className="added" role="img" aria-label="viewed">
                ✓
              </span>
            )}
          </a>
        ) : (
          <button
            className="row muted"
            style={style}
            aria-expanded={!closed.has(path)}
            onClick={() => toggle(path)}
          >
            <span className="letter" aria-hidden>
              {closed.has(path) ? "▸" : "▾"}
            </span>
            {name}
          </button>
        );
      }}
    </Rows>
  );
}
