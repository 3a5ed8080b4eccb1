// What a sandbox serves: its app, its published ports, and a preview of any other.

import { type ReactNode, useState } from "react";

import { api, body, hasCode, of, type Sandbox } from "./lib/api";
import { age, words } from "./lib/format";
import { useLive } from "./lib/hooks";
import { Action, useActions } from "./parts/actions";
import { Waiting } from "./parts/States";
import { Text } from "./parts/Text";

function Outside({ url, children }: { url: string; children: ReactNode }): ReactNode {
  return (
    <a href={/^https?:/.test(url) ? url : undefined} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

export function Ports({ sandbox: { name, ports } }: { sandbox: Sandbox }): ReactNode {
  const { run } = useActions();
  const [links, setLinks] = useState<Record<number, string>>({});
  const preview = (form: FormData): void =>
    run(async () => {
      const port = Number(form.get("port"));
      const { url } = await body(
        api.POST("/v1/sandboxes/{name}/previews", { ...of(name), body: { port } }),
      );
      setLinks({ ...links, [port]: url });
    });
  return (
    <div className="page">
      <h2>Ports</h2>
      {ports?.map(({ port, url, route }) => (
        <div key={url} className="card bar">
          <span className="grow">{route ? "The app" : `Port ${port}`}</span>
          <Outside url={url}>{url}</Outside>
        </div>
      ))}
      {Object.entries(links).map(([port, url]) => (
        <div key={port} className="card bar">
          <span className="grow">Port {port}, for an hour</span>
          <Outside url={url}>Open the preview</Outside>
        </div>
      ))}
      <form className="bar" action={preview}>
        <input
          name="port"
          type="number"
          min={1}
          max={65535}
          required
          aria-label="Port"
          placeholder="Port"
        />
        <button>Preview</button>
      </form>
      <h2>App</h2>
      <App name={name} />
    </div>
  );
}

function App({ name }: { name: string }): ReactNode {
  const { ask } = useActions();
  const { data: app, error } = useLive(["app", name], () =>
    body(api.GET("/v1/sandboxes/{name}/app", of(name))).catch((error: unknown) => {
      if (hasCode(error, "NOT_FOUND")) return null;
      throw error;
    }),
  );
  if (app === undefined) return <Waiting error={error} />;
  if (app === null) {
    return (
      <p className="muted">
        None is deployed. <code>belljar app deploy {name}</code> gives one a lasting address.
      </p>
    );
  }
  const rollBack = async (): Promise<string | undefined> => {
    const text = "The address leads to the previous release as soon as that is healthy.";
    if (!(await ask({ title: "Roll back?", text, yes: "Roll back" }))) return;
    return `${(await body(api.POST("/v1/sandboxes/{name}/app/rollback", of(name)))).release} is serving.`;
  };
  return (
    <>
      <div className="card bar">
        <code>{app.release}</code>
        <span className="pill accent">current</span>
        <span className="pill">{words(app.state)}</span>
        <span className={app.health === "healthy" ? "pill good" : "pill warn"}>
          {words(app.health)}
        </span>
        <span className="muted grow">
          deployed {age(app.deployed_at_ms)} ago <Text>{app.health_detail ?? ""}</Text>
        </span>
      </div>
      {app.previous_release && (
        <div className="card bar">
          <code>{app.previous_release}</code>
          <span className="pill">previous</span>
          <span className="grow" />
          <Action does={rollBack}>Roll back</Action>
        </div>
      )}
    </>
  );
}
