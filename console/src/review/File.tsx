// One changed file.

import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { api, body, type Schemas } from "../lib/api";
import { count, words } from "../lib/format";
import { Waiting } from "../parts/States";
import { Text } from "../parts/Text";
import type { Comments } from "./comments";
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
  const { path, renamed_from, summarised } = change;
  const paths = renamed_from ? [renamed_from, path] : [path];
  const query = { path: paths, from };
  const { data, error } = useQuery({
    queryKey: ["read", name, from, path],
    queryFn: () =>
      body(api.GET("/v1/sandboxes/{name}/changes/hunks", { params: { path: { name }, query } })),
    enabled: !summarised,
  });
  return (
    <div className="pane">
      <div className="bar">
        <h2 className="path grow">
          <Text>{paths.join(" → ")}</Text> <span className="pill">{kindOf(change)}</span>
        </h2>
        {children}
        {data && canSettle && (
          <Settle name={name} what="file" choice={{ expect: data.digest, paths }} />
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
          {isPicture(path) && (
            <Pictures name={name} from={from} change={change} digest={data.digest} />
          )}
          {data.hunks.map(({ id, patch }, index) => (
            <section key={id} className="hunk">
              {data.hunks.length > 1 && (
                <div className="bar">
                  <span className="muted grow clip">
                    Hunk {index + 1} of {data.hunks.length}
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
