// A sandbox's record, the newest first.

import { type ReactNode, useMemo, useRef, useState } from "react";

import { api, lines, type Sandbox, type Schemas } from "./lib/api";
import { commandLine, ending, period, words } from "./lib/format";
import { useKept, useStream } from "./lib/hooks";
import { Allow } from "./parts/Hosts";
import { Log } from "./parts/Log";
import { Rows } from "./parts/Rows";
import { Empty, Problem } from "./parts/States";
import { Text } from "./parts/Text";

type Event = Schemas["SandboxEvent"];
type Exit = Extract<Event, { kind: "exit" }>;

const MOST_KEPT = 50_000;
const KINDS: Record<string, string[] | null> = {
  Everything: null,
  Commands: ["command", "tool"],
  Network: ["connection", "connection_failed", "denied", "asked", "hosts_allowed", "hosts_denied"],
  Denials: ["denied", "asked"],
  Changes: ["applied", "discarded", "synced", "undone", "checkpointed", "restored"],
};

function describe(event: Event): string {
  if ("paths" in event) return event.paths.join(", ");
  if ("hosts" in event) return event.hosts.join(", ");
  if ("checkpoint" in event) return event.checkpoint;
  switch (event.kind) {
    case "started":
      return words(event.cause);
    case "stopped":
      return [words(event.cause), event.detail].filter(Boolean).join(": ");
    case "command":
      return commandLine(event.command);
    case "tool":
      return `${event.tool} ${event.subject ?? ""}: ${event.outcome}`;
    case "connection":
      return `${event.host}:${event.port}`;
    case "connection_failed":
      return event.error;
    case "denied":
      return `${[event.host, event.request].filter(Boolean).join(" ")}: ${words(event.reason)}`;
    case "asked":
      return event.host;
    case "gap":
      return "some events are missing here";
    default:
      return "";
  }
}

export function Activity({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const { name } = sandbox;
  const [events, setEvents] = useState<Event[]>([]);
  const after = useRef<string>(undefined);
  const error = useStream(name, async (signal) => {
    const params = { path: { name }, query: { after: after.current, follow: true } };
    const answer = api.GET("/v1/sandboxes/{name}/events", { params, parseAs: "stream", signal });
    for await (const batch of lines<Schemas["EventLine"]>(answer)) {
      const more = batch.flatMap((line) => (line.type === "event" ? [line.event] : []));
      after.current = more.at(-1)?.cursor ?? after.current;
      setEvents((before) => before.concat(more).slice(-MOST_KEPT));
    }
    throw new Error("the record was cut off");
  });

  const [kind, setKind] = useKept("activity", "Everything");
  const [filter, setFilter] = useState("");
  const [opened, setOpened] = useState<string>();
  const exits = useMemo(
    () =>
      new Map(events.filter((event) => event.kind === "exit").map((exit) => [exit.process, exit])),
    [events],
  );
  const matches = (event: Event): boolean =>
    event.kind !== "exit" &&
    (KINDS[kind]?.includes(event.kind) ?? true) &&
    (!filter || describe(event).toLowerCase().includes(filter.toLowerCase()));
  const shown = events.filter(matches).reverse();
  const isOpened = (event: Event): boolean => event.kind === "command" && opened === event.process;
  const allowed = (sandbox.options.allow_host ?? []) as string[];

  return (
    <>
      <div className="bar">
        <select aria-label="Show" value={kind} onChange={(it) => setKind(it.target.value)}>
          {Object.keys(KINDS).map((kind) => (
            <option key={kind}>{kind}</option>
          ))}
        </select>
        <input
          type="search"
          aria-label="Filter"
          placeholder="Filter"
          onChange={(it) => setFilter(it.target.value)}
        />
      </div>
      {error && <Problem error={error} />}
      {shown.length === 0 ? (
        <Empty title="Nothing to show" />
      ) : (
        <Rows label="Events" items={shown} height={44} keyOf={(event) => event.cursor ?? ""}>
          {(event) => (
            <div className="event">
              <div className="bar">
                <time className="muted" dateTime={event.time} title={event.time}>
                  {new Date(event.time).toLocaleTimeString(undefined, { hour12: false })}
                </time>
                <span
                  className={`pill kind ${{ denied: "bad", asked: "warn" }[event.kind as string] ?? ""}`}
                >
                  {words(event.kind)}
                </span>
                <code className="grow">
                  <Text most={isOpened(event) ? undefined : 600}>{describe(event)}</Text>
                </code>
                {event.kind === "denied" &&
                  (allowed.includes(event.host) ? (
                    <span className="pill good">allowed since</span>
                  ) : (
                    <Allow name={name} host={event.host} />
                  ))}
                {event.kind === "command" && (
                  <>
                    <Outcome exit={exits.get(event.process)} />
                    <button
                      aria-expanded={opened === event.process}
                      onClick={() =>
                        setOpened(opened === event.process ? undefined : event.process)
                      }
                    >
                      Output
                    </button>
                  </>
                )}
              </div>
              {event.kind === "command" && opened === event.process && (
                <Log name={name} id={opened} />
              )}
            </div>
          )}
        </Rows>
      )}
    </>
  );
}

function Outcome({ exit }: { exit?: Exit }): ReactNode {
  if (!exit) return <span className="pill">no end yet</span>;
  return (
    <span className={exit.exit_code === 0 ? "pill good" : "pill bad"}>
      {ending(exit)} · {period(exit.duration_ms)}
    </span>
  );
}
