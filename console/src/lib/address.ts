// Where the user is. It is all in the URL's fragment, so it survives a reload and reaches no log.

import { useSyncExternalStore } from "react";

export interface Address {
  sandbox?: string;
  tab?: string;
  file?: string;
  /** The checkpoint to compare with. */
  from?: string;
  process?: string;
  view?: string;
}

export function href(address: Address): string {
  const given = Object.entries(address).filter((pair): pair is [string, string] => !!pair[1]);
  return `#${new URLSearchParams(given)}`;
}

export function go(address: Address): void {
  location.hash = href(address);
}

function subscribe(changed: () => void): () => void {
  addEventListener("hashchange", changed);
  return () => removeEventListener("hashchange", changed);
}

export function useAddress(): Address {
  const fragment = useSyncExternalStore(subscribe, () => location.hash);
  return Object.fromEntries(new URLSearchParams(fragment.slice(1)));
}
