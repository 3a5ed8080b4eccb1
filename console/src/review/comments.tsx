// Remarks on lines, which become a prompt for the agent.

import type { ReactNode } from "react";

export interface Comment {
  path: string;
  /** The line's key in its diff. */
  key: string;
  line: number;
  isRemoved: boolean;
  code: string;
  text: string;
}

export interface Comments {
  all: Comment[];
  /** Without a text, it is removed. */
  save: (comment: Comment) => void;
}

export function asPrompt(comments: Comment[]): string {
  const describe = ({ path, line, isRemoved, code, text }: Comment): string =>
    `${path}:${line}${isRemoved ? " (a line that you removed)" : ""}\n> ${code.trim().slice(0, 200)}\n${text}`;
  return ["Please address these review comments.", ...comments.map(describe)].join("\n\n");
}

export function Remark(props: { comment: Comment; done: (comment: Comment) => void }): ReactNode {
  const { comment, done } = props;
  if (comment.text) {
    return (
      <div className="remark bar">
        <p className="grow">{comment.text}</p>
        <button onClick={() => done({ ...comment, text: "" })}>Delete</button>
      </div>
    );
  }
  return (
    <form
      className="remark bar"
      action={(form) => done({ ...comment, text: (form.get("text") as string).trim() })}
    >
      <textarea
        name="text"
        className="grow"
        aria-label={`Comment on line ${comment.line}`}
        autoFocus
        required
      />
      <button type="button" onClick={() => done(comment)}>
        Cancel
      </button>
      <button className="primary">Add comment</button>
    </form>
  );
}
