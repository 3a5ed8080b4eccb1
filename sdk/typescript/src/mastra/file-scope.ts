import { basename, dirname, join } from "node:path";

import { PermissionError } from "@mastra/core/workspace";

import type { Belljar } from "../belljar.js";
import type { Files } from "../files.js";
import type { Sandbox } from "../sandbox.js";
import { translated } from "./file-errors.js";
import type { BelljarSandbox } from "./sandbox.js";
import { atItsOwnPath } from "./settings.js";
import { absolute, isWithin, makeFolders, rebase } from "./shared.js";

export interface Bounds {
  contained: boolean;
  allowedPaths: readonly string[];
}

/** The sandbox behind a filesystem, and the paths in it that the filesystem may reach. */
export class FileScope {
  readonly sandbox: Sandbox;
  /** Where relative paths start, inside and with no links in it. */
  readonly root: string;
  /** Turns an absolute path as the caller knows it into one inside. */
  readonly #inside: (path: string) => string;
  /** None if the sandbox's own rights are the only bounds. */
  readonly #folders?: string[];

  /** Makes a sandbox that has these host folders and no others. */
  static async onHost(
    client: Belljar,
    basePath: string,
    bounds: Bounds,
    readOnly = false,
  ): Promise<FileScope> {
    const allowed = bounds.contained
      ? bounds.allowedPaths.filter((it) => !isWithin(it, basePath))
      : [];
    await makeFolders(client, basePath, ...allowed);
    const mappings = allowed.map(atItsOwnPath);
    // `files` confines itself to one folder, with no need of namespaces.
    const provider = !bounds.contained ? "local" : allowed.length ? "native" : "files";
    const sandbox = await client.temporary({
      provider,
      workspace: basePath,
      ...(readOnly && bounds.contained ? { read_only: true, read: mappings } : { write: mappings }),
    });
    const { workspace } = await sandbox.inspect();
    const folders = provider === "native" ? [workspace, ...allowed] : undefined;
    return new FileScope(sandbox, workspace, (path) => rebase(path, basePath, workspace), folders);
  }

  static async inSandbox(
    owner: BelljarSandbox,
    basePath: string,
    bounds: Bounds,
  ): Promise<FileScope> {
    const sandbox = owner.current;
    const real = (path: string): Promise<string> => sandbox.files.realPath(owner.pathInside(path));
    const root = await real(basePath);
    await sandbox.files.mkdir(root);
    const allowed = await Promise.all(bounds.allowedPaths.map(real));
    const inside = (path: string): string => owner.pathInside(path);
    return new FileScope(sandbox, root, inside, bounds.contained ? [root, ...allowed] : undefined);
  }

  private constructor(
    sandbox: Sandbox,
    root: string,
    inside: (path: string) => string,
    folders?: string[],
  ) {
    this.sandbox = sandbox;
    this.root = root;
    this.#inside = inside;
    this.#folders = folders;
  }

  get files(): Files {
    return this.sandbox.files;
  }

  /** The absolute path inside, if what it leads to is within bounds. */
  async target(path: string): Promise<string> {
    const inside = this.#inside(absolute(path, this.root));
    if (this.#folders) this.#check(path, await this.#real(path, inside));
    return inside;
  }

  /** As `target`, but a link at the end is itself what is meant. */
  async entry(path: string): Promise<string> {
    const inside = this.#inside(absolute(path, this.root));
    if (this.#folders)
      this.#check(path, join(await this.#real(path, dirname(inside)), basename(inside)));
    return inside;
  }

  #real(given: string, inside: string): Promise<string> {
    return this.files.realPath(inside).catch(translated(given, "access"));
  }

  #check(given: string, real: string): void {
    if (!this.#folders?.some((folder) => isWithin(real, folder))) {
      throw new PermissionError(given, "access outside the workspace");
    }
  }
}
