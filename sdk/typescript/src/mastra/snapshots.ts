// Belljar takes no checkpoint of a folder that is mounted directly, as Mastra's working directory
// usually is. So a second sandbox carries its files to and from a private workspace. Copied from in
// there, no link that a program has left can lead to the host's other files.

import type { Belljar } from "../belljar.js";
import type { Sandbox } from "../sandbox.js";
import type { Settings } from "../types.js";

const HOST_FOLDER = "/host-folder";

/** The host folder that programs write to directly, if there is one. */
function directFolder({ workspace, overlay }: Settings): string | undefined {
  return (!overlay && workspace) || undefined;
}

export async function saveSnapshot(
  client: Belljar,
  sandbox: Sandbox,
  settings: Settings,
  name: string,
): Promise<void> {
  const host = directFolder(settings);
  if (!host) return void (await sandbox.checkpoint(name, { replace: true }));
  await using carrier = await client.temporary({
    read: [{ host, inside: HOST_FOLDER }],
    hide: settings.hide,
  });
  await carrier.files.copy(HOST_FOLDER, ".");
  await carrier.checkpoint(name, { replace: true });
}

/**
 * Finds the first of these checkpoints that exists. It fills an empty host folder from it; for any
 * other workspace, it returns the checkpoint to create the sandbox from.
 */
export async function seed(
  client: Belljar,
  settings: Settings,
  names: string[],
): Promise<string | undefined> {
  if (names.length === 0) return undefined;
  const { signal } = settings;
  const existing = await client.checkpoints({ signal });
  const from = names.find((name) => existing.some((checkpoint) => checkpoint.name === name));
  const host = directFolder(settings);
  if (!from || !host) return from;
  await using carrier = await client.temporary({
    from,
    write: [{ host, inside: HOST_FOLDER }],
    signal,
  });
  // Not abortable: half a copy would look like a folder that needs none.
  if ((await carrier.files.list(HOST_FOLDER)).length === 0)
    await carrier.files.copy(".", HOST_FOLDER);
  return undefined;
}
