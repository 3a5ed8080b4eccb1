import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";

import { callLifecycle, type MountResult, type WorkspaceFilesystem } from "@mastra/core/workspace";

import { describe, ignoring } from "../error.js";
import type { Sandbox } from "../sandbox.js";
import type { SandboxInfo } from "../types.js";
import { isBusy, restart, restartIfIdle } from "./options-update.js";

const BUSY = "processes are running, and a mount needs a restart: end them, and mount it again";

type Mappings = Partial<Record<"read" | "write", { host: string; inside: string }[]>>;

/** The paths inside at which it has host folders. */
export function mountPaths({ options }: SandboxInfo): string[] {
  const { read = [], write = [] } = options as Mappings;
  return [...read, ...write].map(({ inside }) => inside);
}

function mountsAt({ options }: SandboxInfo, path: string): Required<Mappings> {
  const { read = [], write = [] } = options as Mappings;
  const isThere = ({ inside }: { inside: string }): boolean => inside === path;
  return { read: read.filter(isThere), write: write.filter(isThere) };
}

/** It restarts the sandbox, so that no program keeps the folder. */
export async function unmountFolder(sandbox: Sandbox, mountPath: string): Promise<void> {
  const info = await sandbox.inspect();
  const unmount = resolve(info.workspace, mountPath);
  if (!mountPaths(info).includes(unmount)) return;
  await sandbox.update({ unmount });
  await restart(sandbox);
}

/**
 * Shows a filesystem's host folder at `mountPath`. Mounts are made at a start, so it restarts. The
 * stored options are taken for what is mounted, so a refusal must leave them as they were.
 */
export async function mountFolder(
  sandbox: Sandbox,
  filesystem: WorkspaceFilesystem,
  mountPath: string,
): Promise<MountResult> {
  const refuse = (error: string): MountResult => ({ success: false, mountPath, error });
  const config: { type: string; basePath?: string } | undefined = filesystem.getMountConfig?.();
  if (config?.type !== "local" || config.basePath === undefined) {
    return refuse(`only a host folder can be mounted, and ${filesystem.name} is not one`);
  }
  try {
    await callLifecycle(filesystem, "init");
    const before = await sandbox.inspect();
    const inside = resolve(before.workspace, mountPath);
    const entries = await sandbox.files.list(mountPath).catch(ignoring("NOT_FOUND"));
    if (entries?.length && !mountPaths(before).includes(inside)) {
      return refuse(`${mountPath} is not empty, and a mount would hide its files`);
    }
    const [access, old] = [
      filesystem.readOnly ? "read" : "write",
      mountsAt(before, inside),
    ] as const;
    if (old[access].length === 0 && (await isBusy(sandbox))) return refuse(BUSY);
    // Only the server can tell whether this is the folder that it has there.
    const after = await sandbox.update({
      [access]: [{ host: config.basePath, inside: mountPath }],
    });
    let isMounted = entries !== undefined && isDeepStrictEqual(mountsAt(after, inside), old);
    try {
      isMounted ||= await restartIfIdle(sandbox);
    } finally {
      if (!isMounted) await sandbox.update({ unmount: inside, ...old });
    }
    return isMounted ? { success: true, mountPath } : refuse(BUSY);
  } catch (error) {
    return refuse(describe(error));
  }
}
