import { callLifecycle, type MountResult, type WorkspaceFilesystem } from "@mastra/core/workspace";

import { describe } from "../error.js";
import type { Sandbox } from "../sandbox.js";
import { isRunning } from "./outcome.js";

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
    const mapping = [{ host: config.basePath, inside: mountPath }];
    const after = await sandbox.update(
      filesystem.readOnly ? { read: mapping } : { write: mapping },
    );
    if (JSON.stringify(after.options) !== JSON.stringify(before.options)) {
      if ((await sandbox.processes.list()).some(isRunning)) {
        return refuse("processes are running, so it will be mounted at the sandbox's next start");
      }
      await sandbox.stop();
      await sandbox.start();
    }
    return { success: true, mountPath };
  } catch (error) {
    return refuse(describe(error));
  }
}
