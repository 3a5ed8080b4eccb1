// What stands in for content that is on its way, missing or refused.

import type { ReactNode } from "react";

import { ApiError } from "../lib/api";
import { Text } from "./Text";

export function Problem({ error, children }: { error: Error; children?: ReactNode }): ReactNode {
  const isAnswer = error instanceof ApiError;
  return (
    <div role="alert" className="banner bad">
      <p>
        <strong>
          <Text isBlock>{isAnswer ? error.message : "The server does not answer."}</Text>
        </strong>{" "}
        {isAnswer && error.hint && <Text>{`(${error.hint})`}</Text>}
      </p>
      {children}
    </div>
  );
}

export function Waiting({ error }: { error?: Error | null }): ReactNode {
  if (error) return <Problem error={error} />;
  return (
    <p role="status" className="empty muted">
      Loading…
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}
