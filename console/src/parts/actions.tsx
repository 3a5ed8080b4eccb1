// One way to do things: ask if need be, show that it is under way, and say how it went.

import { useQueryClient } from "@tanstack/react-query";
import { createContext, type ReactNode, use, useState } from "react";

import { Problem } from "./States";
import { Text } from "./Text";

export interface Question {
  title: string;
  text: string;
  yes: string;
  isGrave?: boolean;
  /** A name to ask for. */
  field?: { label: string; value: string };
  /** A box to tick. */
  option?: string;
}

interface Reply {
  name: string;
  isTicked: boolean;
}

interface Actions {
  isBusy: boolean;
  /** Nothing, if the user says no. */
  ask: (question: Question) => Promise<Reply | null>;
  /** The work's text, if it gives one, is shown. `remedies` offers ways out of a failure. */
  run: (work: () => Promise<unknown>, remedies?: (error: Error) => ReactNode) => void;
}

const Context = createContext<Actions | null>(null);

export const useActions = (): Actions => use(Context) as Actions;

export function ActionHost({ children }: { children: ReactNode }): ReactNode {
  const queries = useQueryClient();
  const [isBusy, setBusy] = useState(false);
  const [notice, setNotice] = useState<ReactNode>(null);
  const [asking, setAsking] = useState<[Question, (reply: Reply | null) => void] | null>(null);
  const dismiss = <button onClick={() => setNotice(null)}>Dismiss</button>;

  const ask: Actions["ask"] = (question) =>
    new Promise<Reply | null>((resolve) => setAsking([question, resolve])).finally(() =>
      setAsking(null),
    );
  const run: Actions["run"] = (work, remedies) => {
    setBusy(true);
    setNotice(null);
    const tell = (result: unknown): void => {
      if (typeof result !== "string") return;
      setNotice(
        <div className="banner good">
          <p>
            <Text>{result}</Text>
          </p>
          {dismiss}
        </div>,
      );
    };
    const complain = (error: Error): void =>
      setNotice(
        <Problem error={error}>
          {remedies?.(error)}
          {dismiss}
        </Problem>,
      );
    void work()
      .then(tell, complain)
      .finally(() => {
        setBusy(false);
        void queries.invalidateQueries({ predicate: (query) => query.queryKey[0] !== "read" });
      });
  };

  return (
    <Context value={{ isBusy, ask, run }}>
      {children}
      <div className="notice" role="status">
        {isBusy && !asking ? <div className="banner">Working…</div> : notice}
      </div>
      {asking && <Dialog question={asking[0]} answer={asking[1]} />}
    </Context>
  );
}

function Dialog(props: { question: Question; answer: (reply: Reply | null) => void }): ReactNode {
  const { title, text, yes, isGrave, field, option } = props.question;
  const submit = (form: FormData): void =>
    props.answer({ name: (form.get("name") as string | null) ?? "", isTicked: form.has("option") });
  return (
    <dialog
      ref={(dialog) => void (dialog?.open === false && dialog.showModal())}
      aria-labelledby="question"
      onClose={() => props.answer(null)}
    >
      <form action={submit}>
        <h2 id="question">
          <Text>{title}</Text>
        </h2>
        <p>
          <Text>{text}</Text>
        </p>
        {field && (
          <label className="field">
            {field.label}
            <input name="name" defaultValue={field.value} required autoComplete="off" />
          </label>
        )}
        {option && (
          <label>
            <input type="checkbox" name="option" /> {option}
          </label>
        )}
        <div className="bar end">
          <button type="button" onClick={() => props.answer(null)}>
            Cancel
          </button>
          <button className={isGrave ? "grave" : "primary"}>{yes}</button>
        </div>
      </form>
    </dialog>
  );
}

interface ActionProps {
  kind?: "primary" | "grave";
  title?: string;
  does: () => Promise<unknown>;
  remedies?: (error: Error) => ReactNode;
  children: ReactNode;
}

/** It is never disabled, which would cost it the keyboard's focus. */
export function Action({ kind, title, does, remedies, children }: ActionProps): ReactNode {
  const { isBusy, run } = useActions();
  return (
    <button
      className={kind}
      title={title}
      aria-disabled={isBusy}
      onClick={() => isBusy || run(does, remedies)}
    >
      {children}
    </button>
  );
}
