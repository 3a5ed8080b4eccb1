// A sandbox's changes. The screen holds still until the user asks for what is newer.

import { useQuery, useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";

import { go, href, useAddress } from "../lib/address";
import { api, body, of, type Sandbox, type Schemas } from "../lib/api";
import { count } from "../lib/format";
import { useKept, useLive } from "../lib/hooks";
import { Action } from "../parts/actions";
import { Empty, Waiting } from "../parts/States";
import { Text } from "../parts/Text";
import { asPrompt, type Comment, type Comments } from "./comments";
import { File } from "./File";
import { Settle, Undo } from "./settle";
import { Tree } from "./Tree";
import { useViewed } from "./viewed";

type Change = Schemas["Change"];

interface Reading {
  digest: string;
  changes: Change[];
  commits: Schemas["Commit"][];
}

const digestOf = async (name: string): Promise<string> =>
  (await body(api.GET("/v1/sandboxes/{name}/changes/digest", of(name)))).digest;

/** The digest comes first: if the list is newer than it, an apply is refused. */
async function read(name: string, from: string | undefined, isHeld: boolean): Promise<Reading> {
  const digest = await digestOf(name);
  const params = { path: { name }, query: { stat: true, from } };
  const [changes, commits] = await Promise.all([
    body(api.GET("/v1/sandboxes/{name}/changes", { params })),
    isHeld ? body(api.GET("/v1/sandboxes/{name}/changes/commits", of(name))) : [],
  ]);
  return { digest, changes: changes.filter((change) => !change.renamed_to), commits };
}

function useKeys(keys: Record<string, () => void>): void {
  useEffect(() => {
    const press = ({ key, target, ctrlKey, metaKey, altKey }: KeyboardEvent): void => {
      const isTyping = (target as Element).closest(
        "textarea, select, dialog, input:not([type=checkbox])",
      );
      if (!isTyping && !ctrlKey && !metaKey && !altKey && Object.hasOwn(keys, key)) keys[key]();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
}

export function Review({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const [{ name, created_at_ms }, { file, from }, queries] = [
    sandbox,
    useAddress(),
    useQueryClient(),
  ];
  const canSettle = sandbox.options.overlay === true && !from;
  const { data, error } = useQuery({
    queryKey: ["read", name, from],
    queryFn: () => read(name, from, canSettle),
  });
  const newest = useLive(["digest", name, data?.digest], () => digestOf(name)).data;
  const [isSplit, setSplit] = useKept("split", innerWidth > 1100);
  const [all, setComments] = useKept<Comment[]>(`comments ${name} ${created_at_ms}`, []);
  const comments: Comments = {
    all,
    save: (comment) => {
      const others = all.filter(({ path, key }) => path !== comment.path || key !== comment.key);
      setComments(comment.text ? [...others, comment] : others);
    },
  };

  const changes = data?.changes ?? [];
  const chosen =
    changes.find(({ path }) => path === file) ??
    changes.find((it) => !it.summarised) ??
    changes.at(0);
  const here = { sandbox: name, tab: "review", from, file: chosen?.path };
  const digest = data?.digest;
  const { isViewed, toggleViewed } = useViewed(sandbox, { from, digest, changes, chosen });
  const step = (by: number): void => {
    // Two names that are not UTF-8 can read alike.
    const paths = [...new Set(changes.map(({ path }) => path))];
    if (chosen) go({ ...here, file: paths[paths.indexOf(chosen.path) + by] ?? chosen.path });
  };
  useKeys({ j: () => step(1), k: () => step(-1), v: toggleViewed });

  if (!data) return <Waiting error={error} />;
  const sum = (side: "insertions" | "deletions"): number =>
    changes.reduce((sum, it) => sum + (it[side] ?? 0), 0);
  const copy = async (): Promise<string> => {
    await navigator.clipboard.writeText(asPrompt(all));
    return `Copied ${count(all.length, "comment")}, to paste to the agent.`;
  };
  return (
    <>
      {newest && newest !== data.digest && (
        <div className="banner warn" role="status">
          <p>The changes differ from what you see.</p>
          <button onClick={() => void queries.invalidateQueries({ queryKey: ["read", name] })}>
            Show the latest
          </button>
        </div>
      )}
      {from && (
        <div className="banner">
          <p>
            Compared with the checkpoint <strong>{from}</strong>.
          </p>
          <a href={href({ sandbox: name, tab: "review" })}>Compare with your folder</a>
        </div>
      )}
      <div className="bar">
        <p className="grow">
          {count(changes.length, "change")} <span className="added">+{sum("insertions")}</span>{" "}
          <span className="deleted">−{sum("deletions")}</span>{" "}
          <span className="muted">· {changes.filter(isViewed).length} viewed</span>
        </p>
        <button className="wide" aria-pressed={isSplit} onClick={() => setSplit(!isSplit)}>
          Side by side
        </button>
        {all.length > 0 && (
          <Action does={copy}>Copy {count(all.length, "comment")} as a prompt</Action>
        )}
        {!from && <Undo name={name} />}
        {canSettle && chosen && (
          <Settle
            name={name}
            what="all"
            choice={{ expect: data.digest }}
            hasCommits={data.commits.length > 0}
          />
        )}
      </div>
      {chosen ? (
        <div className="split">
          <div className="side">
            <Tree changes={changes} here={here} isViewed={isViewed} />
            {data.commits.length > 0 && <Commits commits={data.commits} />}
          </div>
          <File
            key={chosen.path}
            {...{ name, from, canSettle, comments }}
            change={chosen}
            isSplit={isSplit && innerWidth > 720}
          >
            <label title="Keys: v marks it, j and k move between files">
              <input type="checkbox" checked={isViewed(chosen)} onChange={toggleViewed} /> Viewed
            </label>
          </File>
        </div>
      ) : (
        <Empty title="Nothing to review">
          <p>The files that {name} changes appear here.</p>
        </Empty>
      )}
    </>
  );
}

function Commits({ commits }: { commits: Reading["commits"] }): ReactNode {
  return (
    <details className="commits" open={innerWidth > 720}>
      <summary>{count(commits.length, "commit")}</summary>
      <ol tabIndex={0}>
        {commits.slice(0, 500).map(({ id, subject, repository }) => (
          <li key={repository + id}>
            <code className="muted">{id.slice(0, 7)}</code> <Text>{subject}</Text>
          </li>
        ))}
      </ol>
    </details>
  );
}
