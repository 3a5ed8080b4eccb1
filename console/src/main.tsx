import "@xterm/xterm/css/xterm.css";
import "react-diff-view/style/index.css";
import "./page.css";
import "./review/review.css";

import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";

import { App } from "./App";
import { takeFromLink } from "./lib/token";
import { ActionHost } from "./parts/actions";

takeFromLink();
addEventListener("hashchange", () => takeFromLink() && location.reload());

// The server may be on this machine, so the browser's idea of being offline says nothing.
const queries = new QueryClient({
  defaultOptions: {
    queries: { retry: false, gcTime: 0, refetchOnWindowFocus: false, networkMode: "always" },
  },
});

createRoot(document.getElementById("console") as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <ActionHost>
      <App />
    </ActionHost>
  </QueryClientProvider>,
);
