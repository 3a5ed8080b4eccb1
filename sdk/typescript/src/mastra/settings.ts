// Turns the options of Mastra's LocalSandbox into Belljar's.

import { createHash } from "node:crypto";

import { type LocalSandboxOptions, SandboxUnsupportedFeatureError } from "@mastra/core/workspace";

import type { Belljar } from "../belljar.js";
import type { Settings } from "../types.js";
import { absolute } from "./shared.js";

export interface BelljarSandboxOptions extends LocalSandboxOptions {
  /** Names a sandbox that lasts until `destroy()`. Without an id it ends with this process. */
  id?: string;
  /** A host folder to work in, made if it is missing. By default the workspace is private. */
  workingDirectory?: string;
  /** The name of the sandbox to use, in place of one that is made from `id`. */
  sandboxId?: string;
  /** Belljar's own options, such as `memory`, `allow_host`, `overlay` and `provider`. */
  options?: Omit<Settings, "signal">;
  /** Makes a port's URL a preview like this. By default it is a private one if the server is remote. */
  preview?: { public?: boolean; expires_in?: string };
  /** By default, one that starts its own server. */
  client?: Belljar;
}

export function settingsOf({
  workingDirectory,
  nativeSandbox = {},
  options = {},
}: BelljarSandboxOptions): Settings {
  const { allowNetwork, readOnly, readOnlyPaths = [], readWritePaths = [] } = nativeSandbox;
  // To ignore one of these could give programs more than was meant.
  if (nativeSandbox.bwrapArgs?.length) throw unsupported("bwrapArgs");
  if (nativeSandbox.seatbeltProfilePath) throw unsupported("seatbeltProfilePath");
  if (nativeSandbox.allowSystemBinaries === false) throw unsupported("allowSystemBinaries: false");
  const folder = workingDirectory ?? options.workspace ?? undefined;
  return {
    network: allowNetwork === undefined ? undefined : allowNetwork ? "host" : "off",
    read_only: readOnly,
    ...options,
    workspace: folder === undefined ? undefined : absolute(folder),
    read: [...readOnlyPaths.map(atItsOwnPath), ...(options.read ?? [])],
    write: [...readWritePaths.map(atItsOwnPath), ...(options.write ?? [])],
  };
}

export function atItsOwnPath(path: string): { host: string; inside: string } {
  return { host: absolute(path), inside: absolute(path) };
}

/** Mastra's ids can be any text. One that cannot be a name gets one that no other id has. */
export function nameFor(id: string): string {
  if (/^[a-z0-9][\w.-]{0,62}$/i.test(id)) return id;
  const readable = id.replace(/[^a-z0-9]+/gi, "-").slice(0, 38);
  const digest = createHash("sha256").update(id).digest("hex").slice(0, 24);
  return `${readable}-${digest}`.replace(/^-+/, "");
}

function unsupported(option: string): Error {
  const message = `BelljarSandbox cannot honour nativeSandbox.${option}: say what programs may reach in "options"`;
  return new SandboxUnsupportedFeatureError(message, { option });
}
