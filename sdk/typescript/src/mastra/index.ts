export {
  BelljarCodeModeTransport,
  type BelljarCodeModeOptions,
  createCodeMode,
} from "./code-mode.js";
export { BelljarFilesystem, type BelljarFilesystemOptions } from "./filesystem.js";
export { BelljarSandbox } from "./sandbox.js";
export type { BelljarSandboxOptions } from "./settings.js";
