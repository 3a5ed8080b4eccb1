import type { SandboxInfo as MastraInfo } from "@mastra/core/workspace";

import type { SandboxInfo, Settings } from "../types.js";

const MIB = 2 ** 20;

/**
 * What a model should know before it runs a command. It `mayHaveMore` than `settings` if it could
 * exist already, since it then keeps the options that are left out.
 */
export function describeSandbox(folder: string, settings: Settings, mayHaveMore: boolean): string {
  return [
    `Commands run in a Linux sandbox, in "${folder}".`,
    "Files in /tmp and the home folder, and background processes, last from one command to the next.",
    settings.read_only && "The working directory is read-only.",
    settings.overlay && "Changes to the working directory are held until the user applies them.",
    describeNetwork(settings, mayHaveMore),
    settings.memory &&
      `Memory is limited to ${settings.memory}${typeof settings.memory === "number" ? " bytes" : ""}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function describeNetwork(
  { network, provider, ask, allow_host = [], secret = [], secrets = {} }: Settings,
  mayHaveMore: boolean,
): string {
  const ofSecrets = [...secret, ...Object.keys(secrets)].map((it) =>
    it.replace(/^[^@]*@|=.*/g, ""),
  );
  const hosts = [...new Set([...allow_host, ...ofSecrets])];
  if (network === "host") return "The network is open.";
  if (ask) return "A connection to a new host waits for the user to allow it.";
  const end = mayHaveMore ? ", unless more has been allowed before." : ".";
  if (hosts.length > 0) return `The network reaches only ${hosts.join(", ")}${end}`;
  // What another provider does by default is for the server to know.
  return network === "off" || (provider ?? "native") === "native"
    ? `There is no network${end}`
    : "";
}

/** What Mastra's description of a sandbox takes from the server's. */
export function factsOf(info: SandboxInfo): Partial<MastraInfo> {
  const { usage, created_at_ms, last_used_at_ms, expires_at_ms } = info;
  return {
    createdAt: new Date(created_at_ms),
    lastUsedAt: last_used_at_ms ? new Date(last_used_at_ms) : undefined,
    timeoutAt: expires_at_ms ? new Date(expires_at_ms) : undefined,
    resources: usage ? { memoryUsedMB: Math.round(usage.memory_bytes / MIB) } : undefined,
  };
}
