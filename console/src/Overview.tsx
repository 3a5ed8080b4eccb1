// All sandboxes, by project. Those that need the user come first.

import { type ReactNode, useState } from "react";

import { href } from "./lib/address";
import type { Sandbox } from "./lib/api";
import { age, commandLine, count, period, size } from "./lib/format";
import { Controls } from "./parts/Controls";
import { Requests } from "./parts/Hosts";
import { Rows } from "./parts/Rows";
import { Empty } from "./parts/States";
import { Text } from "./parts/Text";

const NO_PROJECT = "Private workspaces";

const projectOf = ({ options }: Sandbox): string =>
  typeof options.workspace === "string" ? options.workspace : NO_PROJECT;

function urgency({ waiting_hosts, holds_changes, running, state }: Sandbox): number {
  const hasFinished = holds_changes && !running?.length;
  return [
    true,
    state === "running",
    holds_changes,
    hasFinished,
    waiting_hosts.length > 0,
  ].findLastIndex(Boolean);
}

/** Each project's name, and then its sandboxes. */
function arrange(sandboxes: Sandbox[]): (string | Sandbox)[] {
  const projects = new Map<string, Sandbox[]>();
  for (const sandbox of sandboxes.toSorted((one, other) => urgency(other) - urgency(one))) {
    const project = projectOf(sandbox);
    if (!projects.get(project)?.push(sandbox)) projects.set(project, [sandbox]);
  }
  return [...projects].flatMap(([project, members]) => [project, ...members]);
}

export function Overview({ sandboxes }: { sandboxes: Sandbox[] }): ReactNode {
  const [filter, setFilter] = useState("");
  const matches = (it: Sandbox): boolean =>
    `${it.name} ${projectOf(it)}`.toLowerCase().includes(filter.toLowerCase());
  const rows = arrange(sandboxes.filter(matches));
  const running = sandboxes.filter((sandbox) => sandbox.state === "running").length;
  return (
    <>
      <div className="bar head">
        <h1>Sandboxes</h1>
        <span className="muted grow">
          {running} of {sandboxes.length} running
        </span>
        <input
          type="search"
          aria-label="Filter"
          placeholder="Filter"
          onChange={(it) => setFilter(it.target.value)}
        />
      </div>
      {sandboxes.length === 0 ? (
        <Empty title="No sandboxes yet">
          <p>Start an agent in a project, and it appears here with its work held for review:</p>
          <pre>belljar agent claude --overlay</pre>
          <p>Or run any command:</p>
          <pre>belljar run --name first --overlay -- make test</pre>
        </Empty>
      ) : rows.length === 0 ? (
        <Empty title="No sandbox matches" />
      ) : (
        <Rows
          label="Sandboxes"
          items={rows}
          height={80}
          keyOf={(row) => (typeof row === "string" ? ` ${row}` : row.name)}
        >
          {(row) =>
            typeof row === "string" ? (
              <h2 className="project">
                <Text>{row}</Text>
              </h2>
            ) : (
              <Card sandbox={row} />
            )
          }
        </Rows>
      )}
    </>
  );
}

function Card({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const { name, holds_changes, running } = sandbox;
  const [first, ...others] = running ?? [];
  return (
    <article className="card" aria-label={name}>
      <div className="bar">
        <div className="grow">
          <div className="bar">
            <a className="name" href={href({ sandbox: name })}>
              {name}
            </a>
            <State sandbox={sandbox} />
            {holds_changes && (
              <a className="pill accent" href={href({ sandbox: name, tab: "review" })}>
                changes to review
              </a>
            )}
            {first && (
              <code className="clip grow">
                <Text most={200}>{commandLine(first.command)}</Text>
                {others.length > 0 && ` (+${others.length})`}
              </code>
            )}
          </div>
          <Facts sandbox={sandbox} />
        </div>
        <Controls sandbox={sandbox} />
      </div>
      <Requests sandbox={sandbox} />
    </article>
  );
}

export function State({ sandbox: { state, paused, isolated } }: { sandbox: Sandbox }): ReactNode {
  return (
    <>
      <span className={state === "running" && !paused ? "pill good" : "pill"}>
        {paused ? "paused" : state}
      </span>
      {!isolated && <span className="pill bad">no isolation</span>}
    </>
  );
}

export function Facts({
  sandbox: { provider, created_at_ms, usage, ports },
}: {
  sandbox: Sandbox;
}): ReactNode {
  const facts = [
    provider,
    `${age(created_at_ms)} old`,
    usage?.memory_bytes && `${size(usage.memory_bytes)} memory`,
    usage && `${period(usage.cpu_ms)} CPU`,
    ports?.length && `${count(ports.length, "port")}: ${ports.map(({ port }) => port).join(", ")}`,
  ];
  return <p className="muted">{facts.filter(Boolean).join(" · ")}</p>;
}
