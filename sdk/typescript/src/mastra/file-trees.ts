// The operations of a Mastra filesystem that walk a tree.

import { extname, join } from "node:path";

import type { FileEntry, ListOptions } from "@mastra/core/workspace";

import { ignoring } from "../error.js";
import type { Files } from "../files.js";
import type { Entry } from "../types.js";

const DEEPEST = 100;

/** Links are listed and not entered, so a loop of them ends. */
export async function listTree(
  files: Files,
  folder: string,
  options: ListOptions,
): Promise<FileEntry[]> {
  const { recursive, maxDepth = DEEPEST, extension } = options;
  const wanted = extension
    ? [extension].flat().map((it) => it.replace(/^\.?(?=.)/, "."))
    : undefined;
  const listed: FileEntry[] = [];
  for (const entry of await files.list(folder)) {
    const { name, kind } = entry;
    if (kind === "file" && wanted && !wanted.includes(extname(name))) continue;
    listed.push(await describeEntry(files, folder, entry));
    if (kind === "directory" && recursive && maxDepth > 0) {
      const beneath = await listTree(files, join(folder, name), {
        ...options,
        maxDepth: maxDepth - 1,
      });
      for (const each of beneath) listed.push({ ...each, name: `${name}/${each.name}` });
    }
  }
  return listed;
}

async function describeEntry(
  files: Files,
  folder: string,
  { name, kind, size, target }: Entry,
): Promise<FileEntry> {
  if (kind === "directory") return { name, type: "directory" };
  if (kind !== "symlink") return { name, type: "file", size };
  const broken = ignoring("NOT_FOUND", "PERMISSION_DENIED", "INVALID_ARGUMENT", "IO_ERROR");
  const end = await files.stat(join(folder, name)).catch(broken);
  const type = end?.kind === "directory" ? "directory" : "file";
  return { name, type, isSymlink: true, symlinkTarget: target ?? undefined };
}

/** Copies what the folder `to` lacks of the folder `from`. */
export async function copyMissing(files: Files, from: string, to: string): Promise<void> {
  const existing = new Map((await files.list(to)).map(({ name, kind }) => [name, kind]));
  for (const { name, kind } of await files.list(from)) {
    const paths = [join(from, name), join(to, name)] as const;
    if (!existing.has(name)) await files.copy(...paths);
    else if (kind === "directory" && existing.get(name) === kind)
      await copyMissing(files, ...paths);
  }
}
