// One hunk's lines. They are drawn in pieces, each when it comes near the screen.

import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import {
  type ChangeData,
  Diff,
  getChangeKey,
  Hunk,
  type HunkData,
  markEdits,
  type RenderGutter,
  tokenize,
  type TokenNode,
} from "react-diff-view";
import { refractor } from "refractor";

import { Text } from "../parts/Text";
import { type Comment, type Comments, Remark } from "./comments";
import { readPatch } from "./patch";

const LINE_HEIGHT = 20;
/** Colouring and comparing words are slow on minified code. */
const LONGEST_COLOURED = 30_000;
const LANGUAGES: Record<string, string> = {
  h: "c",
  jsx: "js",
  mjs: "js",
  cjs: "js",
  rs: "rust",
  toml: "ini",
  tsx: "ts",
};

interface Props {
  path: string;
  isSplit: boolean;
  comments: Comments;
}

export function Lines({ patch, ...props }: Props & { patch: string }): ReactNode {
  const pieces = useMemo(() => readPatch(patch), [patch]);
  return pieces.map((piece, index) =>
    typeof piece === "string" ? (
      <pre key={index} className="note">
        <Text>{piece}</Text>
      </pre>
    ) : (
      <Piece key={index} hunk={piece} {...props} />
    ),
  );
}

function Piece(props: Props & { hunk: HunkData }): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const [isNear, setNear] = useState(false);
  useEffect(() => {
    const root = box.current?.closest(".hunks");
    const note = (seen: IntersectionObserverEntry[]): void =>
      setNear((was) => was || seen.some((it) => it.isIntersecting));
    const watcher = new IntersectionObserver(note, { root, rootMargin: "800px" });
    watcher.observe(box.current as Element);
    return () => watcher.disconnect();
  }, []);
  const height = isNear ? undefined : props.hunk.changes.length * LINE_HEIGHT;
  return (
    <div ref={box} style={{ height }}>
      {isNear && <Table {...props} />}
    </div>
  );
}

function colour(hunk: HunkData, path: string): ReturnType<typeof tokenize> {
  const ending = path.split(/[./]/).at(-1)?.toLowerCase() ?? "";
  const language = Object.hasOwn(LANGUAGES, ending) ? LANGUAGES[ending] : ending;
  const length = hunk.changes.reduce((sum, change) => sum + change.content.length, 0);
  if (length > LONGEST_COLOURED) return tokenize([hunk]);
  const enhancers = [markEdits([hunk], { type: "line" })];
  if (!refractor.registered(language)) return tokenize([hunk], { enhancers });
  const highlight = (text: string): unknown => refractor.highlight(text, language).children;
  return tokenize([hunk], {
    enhancers,
    highlight: true,
    language,
    refractor: { highlight },
  });
}

function draw(token: TokenNode, _usual: unknown, index: number): ReactNode {
  const { type, value, children, properties } = token as TokenNode & {
    properties?: { className?: string[] };
  };
  const className = type === "edit" ? "diff-code-edit" : properties?.className?.join(" ");
  return (
    <span key={index} className={className}>
      {typeof value === "string" ? (
        <Text isBlock>{value}</Text>
      ) : (
        children?.map((child, at) => draw(child, null, at))
      )}
    </span>
  );
}

function Table({ hunk, path, isSplit, comments }: Props & { hunk: HunkData }): ReactNode {
  const tokens = useMemo(() => colour(hunk, path), [hunk, path]);
  const [draft, setDraft] = useState<Comment>();
  const blank = (change: ChangeData): Comment => ({
    path,
    key: getChangeKey(change),
    line: change.type === "normal" ? change.newLineNumber : change.lineNumber,
    isRemoved: change.type === "delete",
    code: change.content,
    text: "",
  });
  const done = (comment: Comment): void => {
    setDraft(undefined);
    comments.save(comment);
  };
  const remarks = [
    ...(draft ? [draft] : []),
    ...comments.all.filter((comment) => comment.path === path),
  ];
  const widgets = Object.fromEntries(
    remarks.map((it) => [it.key, <Remark key={it.key} comment={it} done={done} />]),
  );
  const gutter: RenderGutter = ({ change, side, renderDefault }) =>
    side === (change.type === "delete" ? "old" : "new") ? (
      <button
        aria-label={`Comment on line ${blank(change).line}`}
        onClick={() => setDraft(blank(change))}
      >
        {renderDefault()}
      </button>
    ) : (
      renderDefault()
    );
  return (
    <Diff
      viewType={isSplit ? "split" : "unified"}
      diffType="modify"
      hunks={[hunk]}
      tokens={tokens}
      widgets={widgets}
      renderToken={draw}
      renderGutter={gutter}
    >
      {() => <Hunk hunk={hunk} />}
    </Diff>
  );
}
