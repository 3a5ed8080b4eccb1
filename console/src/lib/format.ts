import type { Schemas } from "./api";

const UNITS = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "m"],
  [1000, "s"],
] as const;

export function period(ms: number): string {
  const [length, unit] = UNITS.find(([length]) => ms >= length) ?? [1, "ms"];
  return `${Math.floor(ms / length)}${unit}`;
}

export const age = (sinceMs: number): string => period(Math.max(1000, Date.now() - sinceMs));

export function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const count = (number: number, noun: string): string =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const commandLine = (command: string[]): string => command.join(" ");

export const words = (name: string): string => name.replaceAll("_", " ");

export function ending({ state, exit_code, signal, limit }: Schemas["Outcome"]): string {
  if (limit) return `hit its ${words(limit)} limit`;
  if (state === "exited") return `exit ${exit_code}`;
  return state === "signaled" && signal ? signal : words(state);
}
