import type { ReactNode } from "react";

import { href } from "./lib/address";
import { api, body, of, type Sandbox } from "./lib/api";
import { age, size } from "./lib/format";
import { useLive } from "./lib/hooks";
import { Action, useActions } from "./parts/actions";
import { fork, forkQuestion } from "./parts/Controls";
import { Rows } from "./parts/Rows";
import { Empty, Waiting } from "./parts/States";

export function Checkpoints({ sandbox: { name } }: { sandbox: Sandbox }): ReactNode {
  const { ask } = useActions();
  const { data, error } = useLive(["checkpoints"], () => body(api.GET("/v1/checkpoints")));
  if (!data) return <Waiting error={error} />;
  const own = data.filter((checkpoint) => checkpoint.sandbox === name).reverse();

  const create = async (): Promise<void> => {
    const [title, text] = ["New checkpoint", "It saves the workspace and the home folder."];
    const taken = new Set(data.map((checkpoint) => checkpoint.name));
    let number = own.length + 1;
    while (taken.has(`${name}-${number}`)) number++;
    const reply = await ask({
      title,
      text,
      yes: "Save",
      field: { label: "Name", value: `${name}-${number}` },
    });
    if (reply)
      await api.POST("/v1/sandboxes/{name}/checkpoints", {
        ...of(name),
        body: { name: reply.name },
      });
  };
  const restore = async (checkpoint: string): Promise<string | undefined> => {
    const text = "The sandbox's processes end. Its present files are saved as another checkpoint.";
    if (!(await ask({ title: `Restore ${checkpoint}?`, text, yes: "Restore" }))) return;
    const { kept_as } = await body(
      api.POST("/v1/sandboxes/{name}/restore", { ...of(name), body: { checkpoint } }),
    );
    return `${checkpoint} is restored. What it replaced is in ${kept_as}.`;
  };
  const forkFrom = async (checkpoint: string): Promise<void> => {
    const reply = await ask(forkQuestion(checkpoint));
    if (reply) await fork(reply.name, checkpoint);
  };
  const remove = async (checkpoint: string): Promise<void> => {
    const text = "Sandboxes that were made from it keep their files.";
    if (!(await ask({ title: `Delete ${checkpoint}?`, text, yes: "Delete", isGrave: true })))
      return;
    await api.DELETE("/v1/checkpoints/{checkpoint}", { params: { path: { checkpoint } } });
  };
  return (
    <>
      <div className="bar">
        <Action kind="primary" does={create}>
          New checkpoint
        </Action>
      </div>
      {own.length === 0 ? (
        <Empty title="No checkpoints yet">
          <p>Save one before a risky step, to compare with, go back to or fork.</p>
        </Empty>
      ) : (
        <Rows label="Checkpoints" items={own} height={64} keyOf={(checkpoint) => checkpoint.name}>
          {({ name: checkpoint, created_at_ms, bytes, workspace }) => (
            <article className="card bar" aria-label={checkpoint}>
              <div className="grow">
                <strong>{checkpoint}</strong>
                <p className="muted">
                  {age(created_at_ms)} ago · {size(bytes)}
                </p>
              </div>
              {workspace && (
                <a
                  className="button"
                  href={href({ sandbox: name, tab: "review", from: checkpoint })}
                >
                  Compare
                </a>
              )}
              <Action does={() => restore(checkpoint)}>Restore</Action>
              <Action does={() => forkFrom(checkpoint)}>Fork</Action>
              <Action does={() => remove(checkpoint)}>Delete</Action>
            </article>
          )}
        </Rows>
      )}
    </>
  );
}
