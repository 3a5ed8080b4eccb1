// What runs in a sandbox, with each one's terminal or log.

import type { ReactNode } from "react";

import { go, href, useAddress } from "./lib/address";
import { api, body, of, type Sandbox } from "./lib/api";
import { commandLine, ending } from "./lib/format";
import { useLive } from "./lib/hooks";
import { Action } from "./parts/actions";
import { Log } from "./parts/Log";
import { Rows } from "./parts/Rows";
import { Screen } from "./parts/Screen";
import { Empty, Waiting } from "./parts/States";
import { Text } from "./parts/Text";

export function Processes({ sandbox: { name } }: { sandbox: Sandbox }): ReactNode {
  const { process: id, view } = useAddress();
  const here = { sandbox: name, tab: "terminal" };
  const listed = useLive(["processes", name], () =>
    body(api.GET("/v1/sandboxes/{name}/processes", of(name))),
  );
  const openShell = async (): Promise<void> => {
    // It is run by its name, so that it is listed as what it is.
    const probe = { ...of(name), body: { command: "command -v bash" } };
    const { exit_code } = await body(api.POST("/v1/sandboxes/{name}/exec", probe));
    const command = [exit_code === 0 ? "bash" : "/bin/sh"];
    const terminal = { rows: 24, columns: 80 };
    const shell = { command, terminal, stdin: true, env: { TERM: "xterm-256color" } };
    const { id } = await body(
      api.POST("/v1/sandboxes/{name}/processes", { ...of(name), body: shell }),
    );
    go({ ...here, process: id, view: "terminal" });
  };
  if (!listed.data) return <Waiting error={listed.error} />;
  const chosen = listed.data.find((process) => process.id === id);
  const kill = (id: string): Promise<unknown> =>
    api.POST("/v1/sandboxes/{name}/processes/{id}/kill", { params: { path: { name, id } } });
  return (
    <div className="split">
      <div className="side">
        <Action kind="primary" does={openShell}>
          Open a shell
        </Action>
        {listed.data.length > 0 && (
          <Rows
            label="Processes"
            items={listed.data.toReversed()}
            height={32}
            keyOf={(process) => process.id}
          >
            {(process) => (
              <a
                className="row"
                aria-current={process.id === id}
                href={href({ ...here, process: process.id })}
              >
                <code className="clip grow">
                  <Text most={200}>{commandLine(process.command)}</Text>
                </code>
                <span className={process.state === "running" ? "pill good" : "pill"}>
                  {ending(process)}
                </span>
              </a>
            )}
          </Rows>
        )}
      </div>
      <div className="pane">
        {id ? (
          <>
            <div className="bar">
              <h2 className="grow">
                <Text>{id}</Text>
              </h2>
              {chosen?.state === "running" && (
                <>
                  <a
                    className="button"
                    href={href({ ...here, process: id, view: view ? undefined : "terminal" })}
                  >
                    {view ? "Show its log" : "Attach"}
                  </a>
                  <Action does={() => kill(id)}>End it</Action>
                </>
              )}
            </div>
            {view ? <Screen key={id} name={name} id={id} /> : <Log key={id} name={name} id={id} />}
          </>
        ) : (
          <Empty title="Choose a process, or open a shell" />
        )}
      </div>
    </div>
  );
}
