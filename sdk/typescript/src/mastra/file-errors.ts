import {
  DirectoryNotEmptyError,
  DirectoryNotFoundError,
  FileExistsError,
  FileNotFoundError,
  IsDirectoryError,
  NotDirectoryError,
  PermissionError,
} from "@mastra/core/workspace";

import { BelljarError } from "../error.js";

/** For `catch`: throws the class that Mastra's tools test for, with Belljar's error as its cause. */
export function translated(
  path: string,
  operation: string,
  Missing: typeof FileNotFoundError | typeof DirectoryNotFoundError = FileNotFoundError,
): (error: unknown) => never {
  const classOf = ({ code, message }: BelljarError): Error | undefined => {
    // A sandbox that is gone is also NOT_FOUND, and must not pass for a missing file.
    if (code === "NOT_FOUND" && message.endsWith("No such file or directory"))
      return new Missing(path);
    if (code === "ALREADY_EXISTS") return new FileExistsError(path);
    if (code === "PERMISSION_DENIED") return new PermissionError(path, operation);
    if (message.endsWith("Directory not empty")) return new DirectoryNotEmptyError(path);
    if (message.endsWith("Is a directory")) return new IsDirectoryError(path);
    if (message.endsWith("Not a directory")) return new NotDirectoryError(path);
    return undefined;
  };
  return (cause) => {
    const error = cause instanceof BelljarError ? classOf(cause) : undefined;
    throw error ? Object.assign(error, { cause }) : cause;
  };
}

/** For `catch`, after `translated`. */
export function unlessMissing(error: unknown): undefined {
  if (error instanceof FileNotFoundError || error instanceof DirectoryNotFoundError)
    return undefined;
  throw error;
}
