// The frame around every page.

import { useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";

import { Activity } from "./Activity";
import { Checkpoints } from "./Checkpoints";
import { href, useAddress } from "./lib/address";
import { api, ApiError, lines, type Sandbox } from "./lib/api";
import { useSandboxes, useStream } from "./lib/hooks";
import { signIn, token } from "./lib/token";
import { Facts, Overview, State } from "./Overview";
import { Controls } from "./parts/Controls";
import { Requests } from "./parts/Hosts";
import { Empty, Waiting } from "./parts/States";
import { Ports } from "./Ports";
import { Processes } from "./Processes";
import { Review } from "./review/Review";

const TABS = [
  { id: "review", label: "Review", Page: Review },
  { id: "activity", label: "Activity", Page: Activity },
  { id: "terminal", label: "Terminal", Page: Processes },
  { id: "ports", label: "Ports and app", Page: Ports },
  { id: "checkpoints", label: "Checkpoints", Page: Checkpoints },
];

export function App(): ReactNode {
  const [{ sandbox: name }, { data, error }, queries] = [
    useAddress(),
    useSandboxes(),
    useQueryClient(),
  ];
  // So that a request for a host appears at once.
  useStream(token(), async (signal) => {
    const params = { query: { only_new: true } };
    for await (const batch of lines(api.GET("/v1/events", { params, parseAs: "stream", signal }))) {
      if (batch.length > 0) await queries.invalidateQueries({ queryKey: ["sandboxes"] });
    }
    throw new Error("the stream was cut off");
  });
  const asking = data?.filter((sandbox) => sandbox.waiting_hosts.length > 0).length ?? 0;
  useEffect(() => {
    document.title = `${asking > 0 ? `(${asking}) ` : ""}${name ? `${name} · ` : ""}Belljar`;
  }, [asking, name]);

  const chosen = data?.find((sandbox) => sandbox.name === name);
  const page = (): ReactNode => {
    if (error instanceof ApiError && error.status === 401) return <SignIn error={error} />;
    if (!data) return <Waiting error={error} />;
    if (chosen) return <SandboxPage key={`${name} ${chosen.created_at_ms}`} sandbox={chosen} />;
    return name ? (
      <Empty title={`There is no sandbox named ${name}`} />
    ) : (
      <Overview sandboxes={data} />
    );
  };
  return (
    <>
      <header className="bar">
        <a className="brand" href="#">
          <svg viewBox="0 0 24 24" aria-hidden>
            <path d="M6 20v-8a6 6 0 0 1 12 0v8M3 20.5h18M12 6V3.5" />
          </svg>
          Belljar
        </a>
        <span className="grow" />
        {name && asking > (chosen?.waiting_hosts.length ? 1 : 0) && (
          <a className="pill warn" href="#">
            Another needs you
          </a>
        )}
        <span role="status">
          {data && error && !(error instanceof ApiError) && (
            <span className="pill bad">Reconnecting…</span>
          )}
        </span>
        <Theme />
      </header>
      <main>{page()}</main>
    </>
  );
}

function SandboxPage({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const [first] = useState(sandbox.holds_changes ? TABS[0] : TABS[1]);
  const { tab } = useAddress();
  const current = TABS.find(({ id }) => id === tab) ?? first;
  return (
    <>
      <div className="bar head">
        <div className="grow">
          <div className="bar">
            <h1>{sandbox.name}</h1>
            <State sandbox={sandbox} />
          </div>
          <Facts sandbox={sandbox} />
        </div>
        <Controls sandbox={sandbox} />
      </div>
      <Requests sandbox={sandbox} />
      <nav className="tabs" aria-label="Sandbox">
        {TABS.map(({ id, label }) => (
          <a
            key={id}
            aria-current={id === current.id}
            href={href({ sandbox: sandbox.name, tab: id })}
          >
            {label}
          </a>
        ))}
      </nav>
      <current.Page sandbox={sandbox} />
    </>
  );
}

function SignIn({ error }: { error: Error }): ReactNode {
  const submit = (form: FormData): void => {
    signIn(form.get("token") as string);
    location.reload();
  };
  return (
    <form className="empty" action={submit}>
      <h1>Sign in</h1>
      <p>
        Open the link that <code>belljar ui</code> printed, or enter your token.
      </p>
      {token() && <p className="banner bad">Sorry, {error.message}.</p>}
      <div className="bar">
        <input
          name="token"
          type="password"
          aria-label="Token"
          required
          autoFocus
          pattern="\s*[!-~]+\s*"
        />
        <button className="primary">Sign in</button>
      </div>
    </form>
  );
}

function Theme(): ReactNode {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "light dark");
  useEffect(() => {
    document.documentElement.style.colorScheme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);
  return (
    <select aria-label="Theme" value={theme} onChange={(it) => setTheme(it.target.value)}>
      <option value="light dark">System</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}
