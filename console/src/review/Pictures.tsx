// Both sides of an image. SVG is shown as text, since it can hold a script.

import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";

import { api, body, type Schemas } from "../lib/api";
import { Waiting } from "../parts/States";

interface Props {
  name: string;
  from?: string;
  change: Schemas["Change"];
  /** Of the file's change, so that a newer one is fetched anew. */
  digest: string;
}

export const isPicture = (path: string): boolean =>
  /\.(png|jpe?g|gif|webp|avif|ico|bmp)$/i.test(path);

export function Pictures(props: Props): ReactNode {
  const { change, renamed_from } = props.change;
  return (
    <div className="pictures">
      {(change !== "added" || renamed_from) && <Picture {...props} side="old" />}
      {change !== "deleted" && <Picture {...props} side="new" />}
    </div>
  );
}

function Picture({ name, from, change, digest, side }: Props & { side: "old" | "new" }): ReactNode {
  const path = (side === "old" && change.renamed_from) || change.path;
  const params = { path: { name }, query: { path, side, from } };
  const { data, error } = useQuery({
    queryKey: ["read", name, "picture", path, side, digest],
    queryFn: () => body(api.GET("/v1/sandboxes/{name}/changes/file", { params, parseAs: "blob" })),
  });
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    const url = data && URL.createObjectURL(data);
    setUrl(url);
    return () => URL.revokeObjectURL(url ?? "");
  }, [data]);
  const caption = side === "old" ? "Before" : "After";
  return (
    <figure>
      <figcaption className="muted">{caption}</figcaption>
      {url ? (
        <img src={url} alt={`The image, ${caption.toLowerCase()}`} />
      ) : (
        <Waiting error={error} />
      )}
    </figure>
  );
}
