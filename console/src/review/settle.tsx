// Applying, discarding and undoing, always with the digest of what is on the screen.

import { useQueryClient } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { api, ApiError, body, hasCode, of, type Schemas } from "../lib/api";
import { count } from "../lib/format";
import { Action, useActions } from "../parts/actions";

/** Some changes. With neither paths nor hunks, all of them. */
interface Choice {
  expect: string;
  paths?: string[];
  hunks?: string[];
}

interface Props {
  name: string;
  /** Such as "all" or "hunk". */
  what: string;
  choice: Choice;
  hasCommits?: boolean;
}

/** Reads the changes anew once `work` has succeeded. */
function useThenReread(name: string): <T>(work: Promise<T>) => Promise<T> {
  const queries = useQueryClient();
  return async (work) => {
    const result = await work;
    await queries.invalidateQueries({ queryKey: ["read", name] });
    return result;
  };
}

function summarise(done: Schemas["Applied"], isAll: boolean): string {
  const { applied, kept, left, marked, merged } = done;
  return [
    `Applied ${count(applied.length, "change")}.`,
    merged.length > 0 && "Its commits are merged.",
    kept.length > 0 && `Your commits prevail in ${kept.map((it) => it.path).join(", ")}.`,
    marked.length > 0 && `Resolve the conflict markers in ${marked.join(", ")}.`,
    isAll &&
      left.length > 0 &&
      `Still held: ${count(left.length, "change")}, which you can apply by name.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function Settle({ name, what, choice, hasCommits }: Props): ReactNode {
  const [{ ask }, thenReread] = [useActions(), useThenReread(name)];
  const isAll = !choice.paths && !choice.hunks;
  let all = false;
  const send = async (markers: boolean): Promise<string> => {
    const request = { ...of(name), body: { ...choice, all, markers } };
    return summarise(
      await thenReread(body(api.POST("/v1/sandboxes/{name}/changes/apply", request))),
      isAll,
    );
  };
  const apply = async (): Promise<string | undefined> => {
    if (isAll) {
      const text = "They are merged into your folder. You can undo that.";
      const option = hasCommits ? "Also merge its commits, and take ignored files" : undefined;
      const reply = await ask({ title: "Apply all changes?", text, yes: "Apply", option });
      if (!reply) return;
      all = reply.isTicked;
    }
    return send(false);
  };
  const discard = async (): Promise<string | undefined> => {
    const text = "The sandbox is stopped, and this work is lost for good.";
    const title = isAll ? "Discard all changes?" : `Discard this ${what}?`;
    if (!(await ask({ title, text, yes: "Discard", isGrave: true }))) return;
    await thenReread(
      api.POST("/v1/sandboxes/{name}/changes/discard", { ...of(name), body: choice }),
    );
    return "Discarded.";
  };
  const sync = async (): Promise<string> => {
    const request = { ...of(name), body: { markers: true } };
    const { marked } = await thenReread(
      body(api.POST("/v1/sandboxes/{name}/changes/sync", request)),
    );
    return `The sandbox has your work. Ask the agent to resolve ${marked.join(", ") || "nothing"}.`;
  };
  const remedies = (error: Error): ReactNode =>
    !hasCode(error, "CONFLICT") ? null : error.hint?.includes("--markers") ? (
      <>
        <Action does={sync}>Hand the conflict to the agent</Action>
        <Action does={() => send(true)}>Apply with conflict markers</Action>
      </>
    ) : (
      <Action does={() => thenReread(Promise.resolve())}>Read the changes again</Action>
    );
  return (
    <>
      <Action does={discard}>Discard {what}</Action>
      <Action kind={isAll ? "primary" : undefined} does={apply} remedies={remedies}>
        Apply {what}
      </Action>
    </>
  );
}

const list = (paths: string[]): string =>
  paths.slice(0, 8).join(", ") + (paths.length > 8 ? ` and ${paths.length - 8} more` : "");

const exceptions = ({ kept, missing }: Schemas["Undone"]): string =>
  (kept.length > 0 ? ` Left, since it came from where no snapshot reaches: ${list(kept)}.` : "") +
  (missing.length > 0 ? ` Gone, and in no snapshot: ${list(missing)}.` : "");

export function Undo({ name }: { name: string }): ReactNode {
  const [{ ask }, thenReread] = [useActions(), useThenReread(name)];
  const send = (dry_run: boolean): Promise<Schemas["Undone"]> =>
    body(api.POST("/v1/sandboxes/{name}/changes/undo", { ...of(name), body: { dry_run } }));
  const undo = async (): Promise<string | undefined> => {
    const plan = await send(true);
    const paths = plan.restored.map(({ path }) => path);
    const when = new Date(plan.at_ms).toLocaleString();
    const text = `This puts ${count(paths.length, "path")} in your folder back as before ${when}: ${list(paths)}.${exceptions(plan)}`;
    if (!(await ask({ title: "Undo?", text, yes: "Undo" }))) return;
    const gist = ({ at_ms, restored }: Schemas["Undone"]): string =>
      JSON.stringify([at_ms, restored.map(({ path }) => path)]);
    if (gist(await send(true)) !== gist(plan)) {
      const message = "nothing was changed, since what there is to undo is not what you were shown";
      throw new ApiError(409, { code: "CONFLICT", message, hint: "press Undo again" });
    }
    const undone = await thenReread(send(false));
    return `Put ${count(undone.restored.length, "path")} back. \`belljar undo ${name} --redo\` reverses this.${exceptions(undone)}`;
  };
  return <Action does={undo}>Undo</Action>;
}
