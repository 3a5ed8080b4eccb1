// Brings a sandbox that exists into line with the options of the program that connects to it.

import { isDeepStrictEqual } from "node:util";

import type { Belljar } from "../belljar.js";
import { ignoring } from "../error.js";
import type { Sandbox } from "../sandbox.js";
import type { Settings } from "../types.js";
import { isRunning } from "./outcome.js";

/** With another value of one of these, it would have other files or be somewhere else. */
const FIXED = [
  ...["provider", "workspace", "no_workspace", "overlay", "image", "workdir"],
  ...["host", "via", "context", "namespace", "volume_size"],
];
/** A running sandbox takes these at once. */
const LIVE = ["allow_host", "secret", "label"];
/** These keep programs from something, so they do not wait for those programs to end. */
const CONFINING = ["network", "read_only", "read", "hide", "without", "allow_nesting", "user"];
/** To be given one of these where it had none is no change. */
const DEFAULTS: Record<string, unknown> = { network: "off", read_only: false };
/** Tells the hosts that came from options from those that were allowed later. */
const HOSTS_LABEL = "mastra-allow-host";

export function withHostsNoted(settings: Settings): Settings {
  if (!settings.allow_host) return settings;
  const hosts = JSON.stringify(settings.allow_host.toSorted());
  return { ...settings, label: { ...settings.label, [HOSTS_LABEL]: hosts } };
}

/** As the client's `getOrCreate`, but only a fixed option that differs is a `CONFLICT`. */
export async function getOrCreateUpdated(
  client: Belljar,
  name: string,
  settings: Settings,
): Promise<{ sandbox: Sandbox; created: boolean }> {
  const alike = await client.getOrCreate(name, settings).catch(ignoring("CONFLICT"));
  if (alike) return alike;
  const part = (isFixed: boolean): Settings =>
    Object.fromEntries(Object.entries(settings).filter(([key]) => FIXED.includes(key) === isFixed));
  const found = await client.getOrCreate(name, { ...part(true), signal: settings.signal });
  await update(found.sandbox, part(false));
  return found;
}

/** Not abortable: once the options are stored, nothing shows that a restart is still due. */
async function update(sandbox: Sandbox, { signal: _, ...settings }: Settings): Promise<void> {
  const before = await sandbox.inspect();
  const earlier = JSON.parse(before.labels?.[HOSTS_LABEL] ?? "[]") as string[];
  const dropped = earlier.filter((it) => settings.allow_host?.includes(it) === false);
  // A host cannot be denied while a wildcard covers it. The update puts back those that stay.
  const covering = earlier
    .filter((it) => it.startsWith("*") && dropped.some((host) => host.includes(it.slice(1))))
    .sort((a, b) => a.length - b.length);
  for (const host of new Set([...covering, ...dropped])) {
    await sandbox.update({ deny_host: [host] }).catch(ignoring("NOT_FOUND", "CONFLICT"));
  }
  const { options } = await sandbox.update(settings);
  const changed = Object.keys(options).filter(
    (key) =>
      !LIVE.includes(key) && !isDeepStrictEqual(options[key], before.options[key] ?? DEFAULTS[key]),
  );
  if (changed.some((key) => CONFINING.includes(key))) await restart(sandbox);
  // The values of variables are hidden, so they may have changed.
  else if (changed.length > 0 || settings.env) await restartIfIdle(sandbox);
}

export async function isBusy(sandbox: Sandbox): Promise<boolean> {
  const processes = await sandbox.processes.list().catch(ignoring("FEATURE_NOT_SUPPORTED"));
  return processes?.some(isRunning) ?? false;
}

/** Returns false if a process is running. */
export async function restartIfIdle(sandbox: Sandbox): Promise<boolean> {
  if (await isBusy(sandbox)) return false;
  await restart(sandbox);
  return true;
}

export async function restart(sandbox: Sandbox): Promise<void> {
  await sandbox.stop();
  await sandbox.start();
}
