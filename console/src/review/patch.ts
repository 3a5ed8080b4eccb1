// Reads a hunk's patch into lines to draw, and notes on all that its lines do not tell.

import { type HunkData, parseDiff } from "react-diff-view";

const PIECE_LINES = 150;
const NAMES_THE_FILE = /^(diff --git|---|\+\+\+) /;
const MEANINGS = new Map([
  ["new file mode 100644", "A new file"],
  ["new file mode 100755", "A new executable file"],
  ["new file mode 120000", "A new symbolic link, which leads to:"],
  ["deleted file mode 100644", "A file is removed"],
  ["deleted file mode 100755", "An executable file is removed"],
  ["deleted file mode 120000", "A symbolic link is removed, which led to:"],
]);

/** A change from a link to a file, or the reverse, has two sections. */
export const readPatch = (patch: string): (HunkData | string)[] =>
  patch.split(/\n(?=diff --git )/).flatMap(readSection);

function readSection(section: string): (HunkData | string)[] {
  // Only a line feed ends a line here, which is not so for a pattern's `^`.
  const lines = section.split("\n").filter(Boolean);
  const start = lines.findIndex((line) => line.startsWith("@@ "));
  const head = start < 0 ? lines : lines.slice(0, start);
  const facts = head.filter((line) => !NAMES_THE_FILE.test(line));
  const notes = facts.map((line) => MEANINGS.get(line) ?? line);
  if (start < 0) return notes;

  // The edits of a text file come without a head.
  const isRedirected = head.length > 0 && facts.length === 0;
  const isLink = isRedirected || facts.some((line) => line.endsWith(" mode 120000"));
  const rest = lines.slice(start);
  const [{ hunks, oldEndingNewLine, newEndingNewLine }] = parseDiff(
    `diff --git a/x b/x\n--- a/x\n+++ b/x\n${rest.join("\n")}\n`,
    { nearbySequences: "zip" },
  );
  return [
    ...(isRedirected ? ["A symbolic link leads elsewhere:"] : notes),
    ...hunks.flatMap(cut),
    ...(isLink || oldEndingNewLine ? [] : ["Before: no newline at the end of the file"]),
    ...(isLink || newEndingNewLine ? [] : ["After: no newline at the end of the file"]),
    ...rest.filter((line) => line.startsWith("# ")),
  ];
}

const cut = (hunk: HunkData): HunkData[] =>
  Array.from({ length: Math.ceil(hunk.changes.length / PIECE_LINES) }, (_, index) => ({
    ...hunk,
    changes: hunk.changes.slice(index * PIECE_LINES, (index + 1) * PIECE_LINES),
  }));
