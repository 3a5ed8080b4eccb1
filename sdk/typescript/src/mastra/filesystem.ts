import { randomUUID } from "node:crypto";
import { basename, dirname, relative } from "node:path";

import {
  type CopyOptions,
  DirectoryNotFoundError,
  type FileContent,
  type FileEntry,
  FileExistsError,
  type FileStat,
  type FilesystemInfo,
  type FilesystemMountConfig,
  getMimeType,
  IsDirectoryError,
  type ListOptions,
  type LocalFilesystemOptions,
  MastraFilesystem,
  NotDirectoryError,
  type ProviderStatus,
  type ReadOptions,
  type RemoveOptions,
  StaleFileError,
  WorkspaceReadOnlyError,
  type WriteOptions,
} from "@mastra/core/workspace";

import type { Belljar } from "../belljar.js";
import { invalid } from "../error.js";
import type { Metadata } from "../types.js";
import { translated, unlessMissing } from "./file-errors.js";
import { FileScope } from "./file-scope.js";
import { copyMissing, listTree } from "./file-trees.js";
import type { BelljarSandbox } from "./sandbox.js";
import { absolute, instruct, type InstructionsRequest, isWithin, sharedClient } from "./shared.js";

export interface BelljarFilesystemOptions extends Omit<LocalFilesystemOptions, "basePath"> {
  /** A host folder or, with `sandbox`, a folder in there: by default its working directory. */
  basePath?: string;
  /** Shows this sandbox's files, with its held changes and without its hidden paths. */
  sandbox?: BelljarSandbox;
  /** For a host folder. By default, one that starts its own server. */
  client?: Belljar;
}

/** A Mastra filesystem that takes the options of `LocalFilesystem`, or shows a sandbox's files. */
export class BelljarFilesystem extends MastraFilesystem {
  readonly id: string;
  override readonly name = "BelljarFilesystem";
  readonly provider = "belljar";
  readonly readOnly?: boolean;
  readonly contained: boolean;
  status: ProviderStatus = "pending";

  readonly #given: BelljarFilesystemOptions;
  readonly #basePath: string;
  #allowedPaths: string[];
  #scope?: Promise<FileScope>;

  constructor(options: BelljarFilesystemOptions) {
    super({ ...options, name: "BelljarFilesystem" });
    const { sandbox, basePath } = options;
    if (!sandbox && basePath === undefined)
      throw invalid("BelljarFilesystem needs a basePath or a sandbox");
    this.id = options.id ?? `belljar-fs-${randomUUID()}`;
    this.readOnly = options.readOnly;
    this.contained = options.contained ?? true;
    this.#given = options;
    this.#basePath = sandbox ? (basePath ?? ".") : absolute(basePath!);
    this.#allowedPaths = options.allowedPaths ?? [];
  }

  get basePath(): string {
    return absolute(this.#basePath, this.#given.sandbox?.workingDirectory);
  }

  get allowedPaths(): readonly string[] {
    return this.#allowedPaths.map((path) => absolute(path, this.basePath));
  }

  setAllowedPaths(paths: string[] | ((current: readonly string[]) => string[])): void {
    this.#allowedPaths = [...(Array.isArray(paths) ? paths : paths(this.allowedPaths))];
    this.#dropScope().catch((error: unknown) =>
      this.logger.warn("Could not remove a sandbox", { error }),
    );
  }

  override async init(): Promise<void> {
    // A sandbox starts at its first use, and its start hook may itself use this filesystem.
    if (!this.#given.sandbox) await this.#currentScope();
  }

  /** No file is deleted. */
  override destroy(): Promise<void> {
    return this.#dropScope();
  }

  async readFile(path: string, { encoding }: ReadOptions = {}): Promise<string | Buffer> {
    const scope = await this.#open();
    const bytes = await scope.files.read(await scope.target(path)).catch(translated(path, "read"));
    const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    return encoding ? buffer.toString(encoding) : buffer;
  }

  async writeFile(path: string, content: FileContent, options: WriteOptions = {}): Promise<void> {
    const scope = await this.#open("writeFile");
    const target = await scope.target(path);
    if (options.recursive === false) await this.#folder(dirname(path));
    const expected = options.expectedMtime;
    const current = expected && (await this.stat(path).catch(unlessMissing))?.modifiedAt;
    if (current && +current !== +expected) throw new StaleFileError(path, expected, current);
    const create_new = options.overwrite === false;
    await scope.files.write(target, content, { create_new }).catch(translated(path, "write"));
  }

  async appendFile(path: string, content: FileContent): Promise<void> {
    const scope = await this.#open("appendFile");
    await scope.files
      .write(await scope.target(path), content, { append: true })
      .catch(translated(path, "write"));
  }

  async deleteFile(path: string, { force }: RemoveOptions = {}): Promise<void> {
    const scope = await this.#open("deleteFile");
    const found = await this.#entry(scope, path).catch(force ? unlessMissing : undefined);
    if (found?.kind === "directory") throw new IsDirectoryError(path);
    if (found) await scope.files.remove(found.inside).catch(translated(path, "delete"));
  }

  async copyFile(
    from: string,
    to: string,
    { overwrite, recursive }: CopyOptions = {},
  ): Promise<void> {
    const scope = await this.#open("copyFile");
    const isFolder = (await this.stat(from)).type === "directory";
    if (isFolder && !recursive) throw new IsDirectoryError(from);
    const paths = [await scope.target(from), await scope.target(to)] as const;
    const isInTheWay = overwrite === false && (await this.exists(to));
    if (isInTheWay && !isFolder) throw new FileExistsError(to);
    const copied = isInTheWay ? copyMissing(scope.files, ...paths) : scope.files.copy(...paths);
    await copied.catch(translated(to, "copy"));
  }

  async moveFile(from: string, to: string, { overwrite }: CopyOptions = {}): Promise<void> {
    const scope = await this.#open("moveFile");
    const { files } = scope;
    const [{ inside: source }, destination] = [
      await this.#entry(scope, from),
      await scope.entry(to),
    ];
    if (overwrite === false && (await this.#entry(scope, to).catch(unlessMissing)))
      throw new FileExistsError(to);
    await files.mkdir(dirname(destination)).catch(translated(dirname(to), "move"));
    try {
      await files.rename(source, destination).catch(translated(to, "move"));
    } catch (error) {
      // As between two mounts, or for a folder that an overlay has from the host.
      if (!(error instanceof Error && /cross-device/i.test(error.message))) throw error;
      await files.copy(source, destination).catch(translated(to, "move"));
      await files.remove(source, { recursive: true }).catch(translated(from, "move"));
    }
  }

  async mkdir(path: string, { recursive }: { recursive?: boolean } = {}): Promise<void> {
    const scope = await this.#open("mkdir");
    const target = await scope.target(path);
    if (recursive === false) await this.#folder(dirname(path));
    await scope.files.mkdir(target).catch(translated(path, "mkdir"));
  }

  async rmdir(path: string, { recursive, force }: RemoveOptions = {}): Promise<void> {
    const scope = await this.#open("rmdir");
    if (!(await this.#folder(path).catch(force ? unlessMissing : undefined))) return;
    await scope.files
      .remove(await scope.entry(path), { recursive })
      .catch(translated(path, "delete"));
  }

  async readdir(path: string, options: ListOptions = {}): Promise<FileEntry[]> {
    const scope = await this.#open();
    const listing = listTree(scope.files, await scope.target(path), options);
    return listing.catch(translated(path, "list", DirectoryNotFoundError));
  }

  async exists(path: string): Promise<boolean> {
    const absent = (error: unknown): undefined =>
      error instanceof NotDirectoryError ? undefined : unlessMissing(error);
    return (await this.stat(path).catch(absent)) !== undefined;
  }

  async stat(path: string): Promise<FileStat> {
    const scope = await this.#open();
    const target = await scope.target(path);
    const { kind, size, modified_at_ms } = await scope.files
      .stat(target)
      .catch(translated(path, "access"));
    const isFolder = kind === "directory";
    return {
      name: basename(target),
      path: relative(scope.root, target),
      type: isFolder ? "directory" : "file",
      size: isFolder ? 0 : size,
      createdAt: new Date(modified_at_ms),
      modifiedAt: new Date(modified_at_ms),
      mimeType: isFolder ? undefined : getMimeType(target),
    };
  }

  async realpath(path: string): Promise<string> {
    const scope = await this.#open();
    const real = await scope.files
      .realPath(await scope.target(path))
      .catch(translated(path, "access"));
    return relative(scope.root, real);
  }

  resolveAbsolutePath(path: string): string | undefined {
    const full = absolute(path, this.basePath);
    const folders = [this.basePath, ...this.allowedPaths];
    return !this.contained || folders.some((folder) => isWithin(full, folder)) ? full : undefined;
  }

  /** So that commands and the file tools start from the same folder. */
  async getCommandCwd(): Promise<string | undefined> {
    return this.#given.sandbox && (await this.#open()).root;
  }

  getMountConfig(): FilesystemMountConfig & { basePath: string } {
    return { type: this.#given.sandbox ? "belljar" : "local", basePath: this.basePath };
  }

  getInfo(): FilesystemInfo {
    const { id, name, provider, status, error, readOnly, basePath, contained, allowedPaths } = this;
    return {
      id,
      name,
      provider,
      status,
      error,
      readOnly,
      metadata: { basePath, contained, allowedPaths },
    };
  }

  getInstructions(request?: InstructionsRequest): string {
    const folders = [this.basePath, ...this.allowedPaths].join(", ");
    const bounds = this.contained ? ` The file tools reach only ${folders}.` : "";
    return instruct(
      this.#given.instructions,
      `File paths start from "${this.basePath}".${bounds}`,
      request,
    );
  }

  /** `change` names an operation that writes. */
  async #open(change?: string): Promise<FileScope> {
    if (change && this.readOnly) throw new WorkspaceReadOnlyError(change);
    await this.#given.sandbox?.ensureRunning();
    await this.ensureReady();
    const known = this.#currentScope();
    const scope = await known;
    const owner = this.#given.sandbox;
    if (owner ? scope.sandbox === owner.current : scope.sandbox.isOwned) return scope;
    // The sandbox was removed, or has gone with a server.
    if (this.#scope === known) this.#scope = undefined;
    return this.#currentScope();
  }

  #currentScope(): Promise<FileScope> {
    const { sandbox, client = sharedClient() } = this.#given;
    this.#scope ??= (
      sandbox
        ? FileScope.inSandbox(sandbox, this.basePath, this)
        : FileScope.onHost(client, this.basePath, this, this.readOnly)
    ).catch((error: unknown) => {
      this.#scope = undefined;
      throw error;
    });
    return this.#scope;
  }

  async #dropScope(): Promise<void> {
    const scope = this.#scope?.catch(() => undefined);
    this.#scope = undefined;
    if (!this.#given.sandbox) await (await scope)?.sandbox[Symbol.asyncDispose]();
  }

  async #entry(scope: FileScope, path: string): Promise<Metadata & { inside: string }> {
    const inside = await scope.entry(path);
    return {
      ...(await scope.files.stat(inside, { follow: false }).catch(translated(path, "access"))),
      inside,
    };
  }

  async #folder(path: string): Promise<FileStat> {
    const found = await this.stat(path).catch(unlessMissing);
    if (!found) throw new DirectoryNotFoundError(path);
    if (found.type !== "directory") throw new NotDirectoryError(path);
    return found;
  }
}
