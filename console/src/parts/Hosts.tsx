// Answers to a sandbox that wants a host.

import type { ReactNode } from "react";

import { api, of, type Sandbox } from "../lib/api";
import { Action } from "./actions";
import { Text } from "./Text";

export function Allow({ name, host }: { name: string; host: string }): ReactNode {
  const allow = async (save: boolean): Promise<string> => {
    const request = { ...of(name), body: { hosts: [host], save } };
    const file = (await api.POST("/v1/sandboxes/{name}/hosts/allow", request)).data?.saved_in;
    return file ? `${host} is allowed, and saved in ${file}.` : `${host} is allowed for ${name}.`;
  };
  // A workload chooses what it asks for, and a wildcard or a list would be more than one host.
  if (!/^[\w.:[\]-]+$/.test(host)) return null;
  return (
    <>
      <Action kind="primary" title="For this sandbox alone" does={() => allow(false)}>
        Allow once
      </Action>
      <Action title="Also save it in the project's belljar.toml" does={() => allow(true)}>
        Always
      </Action>
    </>
  );
}

export function Requests({ sandbox: { name, waiting_hosts } }: { sandbox: Sandbox }): ReactNode {
  return waiting_hosts.slice(0, 3).map(({ host }) => (
    <div key={host} className="banner warn" role="alert">
      <p>
        {name} waits to reach{" "}
        <strong>
          <Text>{host}</Text>
        </strong>
      </p>
      <Allow name={name} host={host} />
      <Action
        does={() =>
          api.POST("/v1/sandboxes/{name}/hosts/deny", { ...of(name), body: { hosts: [host] } })
        }
      >
        Deny
      </Action>
    </div>
  ));
}
