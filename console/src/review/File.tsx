// One changed file.

import type { ReactNode } from "react";

import type { Schemas } from "../lib/api";
import { count, words } from "../lib/format";
import { Waiting } from "../parts/States";
import { Text } from "../parts/Text";
import type { Comments } from "./comments";
import { isNameable, pathsOf, useHunks } from "./hunks";
import { Lines } from "./Lines";
import { isPicture, Pictures } from "./Pictures";
import { Settle } from "./settle";
import { kindOf } from "./Tree";

interface Props {
  name: string;
  from?: string;
  change: Schemas["Change"];
  canSettle: boolean;
  isSplit: boolean;
  comments: Comments;
  /** The mark for having viewed it. */
  children: ReactNode;
}

export function File({
  name,
  from,
  change,
  canSettle,
  isSplit,
  comments,
  children,
}: Props): ReactNode {
  const { path, summarised } = change;
  const { data, error } = useHunks(name, from, change);
  // A file that cannot be named is chosen by its hunks.
  const isNamed = isNameable(change);
  const paths = isNamed ? pathsOf(change) : undefined;
  const hunks = isNamed ? undefined : data?.hunks.map(({ id }) => id);
  return (
    <div className="pane">
      <div className="bar">
        <h2 className="path grow">
          <Text>{pathsOf(change).join(" → ")}</Text> <span className="pill">{kindOf(change)}</span>
        </h2>
        {children}
        {data && canSettle && hunks?.length !== 0 && (
          <Settle name={name} what="file" choice={{ expect: data.digest, paths, hunks }} />
        )}
      </div>
      {change.starts_programs && (
        <p className="banner warn">
          This file can start programs on your machine. Read it closely.
        </p>
      )}
      {change.conflict && (
        <p className="banner bad">
          You have changed the same part of this file, so the two cannot simply be merged.
        </p>
      )}
      {summarised ? (
        <p className="banner">
          {count(summarised, "path")}, left out of the review ({words(change.reason ?? "ignored")}).
        </p>
      ) : !data ? (
        <Waiting error={error} />
      ) : (
        <div className="hunks" role="group" aria-label="The file's changes" tabIndex={0}>
          {isPicture(path) && isNamed && (
            <Pictures name={name} from={from} change={change} digest={data.digest} />
          )}
          {data.hunks.map(({ id, patch, change: part }, index) => (
            <section key={id} className="hunk">
              {data.hunks.length > 1 && (
                <div className="bar">
                  <span className="muted grow clip">
                    Hunk {index + 1} of {data.hunks.length}
                    {part.path !== path && <Text>{`, in ${part.path}`}</Text>}
                  </span>
                  {canSettle && (
                    <Settle
                      name={name}
                      what="hunk"
                      choice={{ expect: data.digest, paths, hunks: [id] }}
                    />
                  )}
                </div>
              )}
              <Lines patch={patch} path={path} isSplit={isSplit} comments={comments} />
            </section>
          ))}
        </div>
      )}
    </div>
  );
}
