import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";

import { callLifecycle, type MountResult, type WorkspaceFilesystem } from "@mastra/core/workspace";

import { describe, ignoring } from "../error.js";
import type { Sandbox } from "../sandbox.js";
import type { SandboxInfo } from "../types.js";
import { restart, restartIfIdle } from "./options-update.js";

/** The paths inside at which it has host folders. */
export function mountPaths({ options }: SandboxInfo): string[] {
  const { read = [], write = [] } = options as Record<string, { inside: string }[] | undefined>;
  return [...read, ...write].map(({ inside }) => inside);
}

/** It restarts the sandbox, so that no program keeps the folder. */
export async function unmountFolder(sandbox: Sandbox, mountPath: string): Promise<void> {
  const info = await sandbox.inspect();
  const unmount = resolve(info.workspace, mountPath);
  if (!mountPaths(info).includes(unmount)) return;
  await sandbox.update({ unmount });
  await restart(sandbox);
}

/** Shows a filesystem's host folder at `mountPath`. Mounts are made at a start, so it restarts. */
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
    const entries = await sandbox.files.list(mountPath).catch(ignoring("NOT_FOUND"));
    if (entries?.length && !mountPaths(before).includes(resolve(before.workspace, mountPath))) {
      return refuse(`${mountPath} is not empty, and a mount would hide its files`);
    }
    const mapping = [{ host: config.basePath, inside: mountPath }];
    const after = await sandbox.update(
      filesystem.readOnly ? { read: mapping } : { write: mapping },
    );
    const isThere = entries && isDeepStrictEqual(after.options, before.options);
    if (isThere || (await restartIfIdle(sandbox))) return { success: true, mountPath };
    return refuse("processes are running, so it will be mounted at the sandbox's next start");
  } catch (error) {
    return refuse(describe(error));
  }
}
