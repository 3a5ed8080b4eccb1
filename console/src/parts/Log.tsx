import { type ReactNode, useLayoutEffect, useRef, useState } from "react";

import { api, lines, type Schemas } from "../lib/api";
import { useStream } from "../lib/hooks";
import { Problem } from "./States";
import { Text } from "./Text";

const KEPT_CHARACTERS = 200_000;
const LAST_LINES = 2000;
// eslint-disable-next-line no-control-regex -- these are a terminal's escape sequences
const ESCAPES = /\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[@-_])|\r/g;

/** The end of a process's output, followed while it runs. */
export function Log({ name, id }: { name: string; id: string }): ReactNode {
  const [text, setText] = useState("");
  const [hasEnded, setEnded] = useState(false);
  const offsets = useRef({ stdout_offset: 0, stderr_offset: 0 });
  const error = useStream(`${name}/${id}`, async (signal) => {
    const params = {
      path: { name, id },
      query: { ...offsets.current, tail: LAST_LINES, follow: true },
    };
    const answer = api.GET("/v1/sandboxes/{name}/processes/{id}/logs", {
      params,
      parseAs: "stream",
      signal,
    });
    for await (const batch of lines<Schemas["LogEvent"]>(answer)) {
      const pieces = batch.filter((line) => line.type === "output");
      for (const piece of pieces) offsets.current[`${piece.stream}_offset`] = piece.next_offset;
      setText((before) =>
        (before + pieces.map((piece) => piece.data).join("")).slice(-KEPT_CHARACTERS),
      );
      if (batch.at(-1)?.type === "ended") return setEnded(true);
    }
    throw new Error("the log was cut off");
  });

  const [box, isAtEnd] = [useRef<HTMLPreElement>(null), useRef(true)];
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  });
  if (error) return <Problem error={error} />;
  return (
    <pre
      ref={box}
      className="log"
      role="group"
      aria-label={`The output of ${id}`}
      tabIndex={0}
      onScroll={({ currentTarget: it }) =>
        (isAtEnd.current = it.scrollHeight - it.scrollTop - it.clientHeight < 20)
      }
    >
      <Text isBlock>
        {text.replace(ESCAPES, "") || (hasEnded ? "(no output)" : "(no output yet)")}
      </Text>
    </pre>
  );
}
