import type { ReactNode } from "react";

import { count } from "../lib/format";

/** What takes no room, turns text around, or passes for a space. */
const UNSEEN = String.raw`[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]`;
const runsExcept = (plain: string): RegExp =>
  new RegExp(`((?:(?![${plain}])${UNSEEN}){1,64})`, "u");
const [IN_A_LINE, IN_A_BLOCK] = [runsExcept(" "), runsExcept(" \t\n")];
const NAMES: Record<string, string> = { "\t": "\\t", "\n": "\\n", "\r": "\\r" };

const spell = (character: string): string =>
  NAMES[character] ?? `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;

interface Props {
  children: string;
  /** Its tabs and newlines are layout. */
  isBlock?: boolean;
  /** It is cut after so many characters, and says so. */
  most?: number;
}

/** Shows a workload's text, with each character that could deceive spelled out. */
export function Text({ children, isBlock, most = Infinity }: Props): ReactNode {
  const parts = children.slice(0, most).split(isBlock ? IN_A_BLOCK : IN_A_LINE);
  return (
    <>
      {parts.map((part, index) =>
        index % 2 === 0 ? (
          part
        ) : (
          <span key={index} className="unseen">
            {[...part].map(spell).join(" ")}
          </span>
        ),
      )}
      {children.length > most && (
        <span className="unseen">… {count(children.length - most, "more character")}</span>
      )}
    </>
  );
}
