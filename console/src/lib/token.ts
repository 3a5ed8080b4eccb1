// The token stays with this tab. It is never a cookie, which other ports of the host would get.

const KEY = "token";

export const token = (): string => sessionStorage.getItem(KEY) ?? "";

export function signIn(text: string): void {
  sessionStorage.setItem(KEY, text.trim());
}

/** Takes the token out of the link that `belljar ui` prints, and says whether there was one. */
export function takeFromLink(): boolean {
  const given = new URLSearchParams(location.hash.slice(1)).get(KEY);
  if (given === null) return false;
  signIn(given);
  history.replaceState(null, "", location.pathname);
  return true;
}

/** A browser can give a WebSocket no header but its protocols. */
export function socketProtocols(): string[] {
  const bytes = Array.from(token(), (symbol) => symbol.charCodeAt(0).toString(16).padStart(2, "0"));
  return ["belljar", `belljar.token.${bytes.join("")}`];
}
