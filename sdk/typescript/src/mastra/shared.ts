import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { join, relative, resolve } from "node:path";

import type { RequestContext } from "@mastra/core/request-context";
import type { InstructionsOption } from "@mastra/core/workspace";

import { Belljar } from "../belljar.js";

let shared: Belljar | undefined;

/** Everything that is given no client shares one, and so one server. */
export function sharedClient(): Belljar {
  return (shared ??= new Belljar());
}

export interface InstructionsRequest {
  requestContext?: RequestContext;
}

export function instruct(
  option: InstructionsOption | undefined,
  defaultInstructions: string,
  request: InstructionsRequest | undefined,
): string {
  if (typeof option !== "function") return option ?? defaultInstructions;
  return option({ defaultInstructions, requestContext: request?.requestContext });
}

/** Understands `~`. */
export function absolute(path: string, from = "."): string {
  return resolve(from, path.replace(/^~(?=\/|$)/, homedir));
}

export function isWithin(path: string, folder: string): boolean {
  return !/^\.\.(\/|$)/.test(relative(folder, path));
}

/** A host folder is elsewhere inside if it is reached through a link, or was uploaded. */
export function rebase(path: string, from: string | undefined, to: string): string {
  return from !== undefined && isWithin(path, from) ? join(to, relative(from, path)) : path;
}

/** Makes what is missing, if the server's files are known to be this process's too. */
export async function makeFolders(client: Belljar, ...paths: string[]): Promise<void> {
  if (!client.isPrivate) return;
  for (const path of paths) if (!existsSync(path)) await mkdir(path, { recursive: true });
}
