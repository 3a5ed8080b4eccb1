import type { Belljar } from "../belljar.js";
import { ignoring } from "../error.js";
import type { Sandbox } from "../sandbox.js";
import type { Settings } from "../types.js";
import { getOrCreateUpdated, withHostsNoted } from "./options-update.js";
import { makeFolders } from "./shared.js";
import { seed } from "./snapshots.js";

/** Finds or makes the sandbox of this name, or a temporary one. A new one starts from `seeds`. */
export async function acquire(
  client: Belljar,
  name: string | undefined,
  settings: Settings,
  seeds: string[],
): Promise<{ sandbox: Sandbox; created: boolean }> {
  if (settings.workspace) await makeFolders(client, settings.workspace);
  const from = await seed(client, settings, seeds);
  if (name === undefined) {
    return { sandbox: await client.temporary({ ...settings, from }), created: true };
  }
  const noted = withHostsNoted(settings);
  const fork =
    from && (await client.create(name, { ...noted, from }).catch(ignoring("ALREADY_EXISTS")));
  return fork ? { sandbox: fork, created: true } : getOrCreateUpdated(client, name, noted);
}
