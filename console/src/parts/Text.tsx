import type { ReactNode } from "react";

/** What takes no room, turns text around, or passes for a space. */
const UNSEEN = /((?![\t\n ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

/** Shows a workload's text, with each character that could deceive by its number. */
export function Text({ children }: { children: string }): ReactNode {
  return children.split(UNSEEN).map((part, index) => {
    if (index % 2 === 0) return part;
    const code = part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return (
      <span key={index} className={part === "\r" ? "muted" : "unseen"}>
        {part === "\r" ? "␍" : `U+${code}`}
      </span>
    );
  });
}
