// Starting, stopping, forking and removing a sandbox.

import type { ReactNode } from "react";

import { go } from "../lib/address";
import { api, hasCode, of, type Sandbox } from "../lib/api";
import { Action, type Question, useActions } from "./actions";

export const forkQuestion = (origin: string): Question => ({
  title: `Fork ${origin}`,
  text: "The new sandbox gets its files, variables and secrets, but no process.",
  yes: "Fork",
  field: { label: "Name", value: `${origin}-fork` },
});

export async function fork(name: string, from: string): Promise<void> {
  await api.POST("/v1/sandboxes", { body: { name, from } });
  go({ sandbox: name });
}

export function Controls({ sandbox: { name, state } }: { sandbox: Sandbox }): ReactNode {
  const { ask } = useActions();
  const forkNow = async (): Promise<void> => {
    const reply = await ask(forkQuestion(name));
    if (!reply) return;
    const checkpoint = `fork-${Date.now()}`;
    await api.POST("/v1/sandboxes/{name}/checkpoints", { ...of(name), body: { name: checkpoint } });
    const params = { path: { checkpoint } };
    await fork(reply.name, checkpoint).finally(() =>
      api.DELETE("/v1/checkpoints/{checkpoint}", { params }),
    );
  };
  const remove = async (): Promise<string | undefined> => {
    const title = `Remove ${name}?`;
    const text = "Its processes end, and its home folder and logs are deleted.";
    if (!(await ask({ title, text, yes: "Remove", isGrave: true }))) return;
    const send = (force: boolean): Promise<unknown> =>
      api.DELETE("/v1/sandboxes/{name}", { params: { path: { name }, query: { force } } });
    try {
      await send(false);
    } catch (error) {
      if (!hasCode(error, "CONFLICT")) throw error;
      const warning = {
        title,
        text: `Careful: ${error.message}.`,
        yes: "Remove anyway",
        isGrave: true,
      };
      if (!(await ask(warning))) return;
      await send(true);
    }
    go({});
    return `${name} is removed.`;
  };
  const verb = state === "running" ? "stop" : "start";
  return (
    <div className="bar">
      <Action does={() => api.POST(`/v1/sandboxes/{name}/${verb}`, of(name))}>
        {verb === "stop" ? "Stop" : "Start"}
      </Action>
      <Action does={forkNow}>Fork</Action>
      <Action does={remove}>Remove</Action>
    </div>
  );
}
