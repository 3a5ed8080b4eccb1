import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Belljar } from "belljar";

const belljar = new Belljar();
after(() => belljar.close());

test("a waiting host is seen in the record and answered, and a cursor resumes", async () => {
  await using sandbox = await belljar.temporary({ ask: true, ask_timeout: "5m" });
  const request = sandbox.exec(["curl", "-sS", "other.test"]);
  let cursor;
  for await (const event of sandbox.events({ follow: true, denied: true })) {
    assert.equal(event.kind, "asked");
    cursor = event.cursor;
    break;
  }
  assert.equal((await sandbox.hosts.waiting())[0]?.host, "other.test");
  await sandbox.hosts.deny(["other.test"]);
  assert.match((await request).stdout, /the user said no/);
  await sandbox.hosts.allow(["api.test"]);
  const kinds = [];
  for await (const { kind } of sandbox.events({ after: cursor })) kinds.push(kind);
  assert.deepEqual(kinds.slice(-4), ["hosts_denied", "denied", "exit", "hosts_allowed"]);
});

test("a terminal is attached to, and outlasts that", async () => {
  await using sandbox = await belljar.temporary();
  const script = "while read line; do echo $line at $(stty size); done";
  await sandbox.processes.spawn(script, { stdin: true, terminal: { rows: 9, columns: 9 } });
  for (const rows of [30, 40]) {
    await using child = await sandbox.processes.attach({ rows, columns: 100 });
    await child.write("typed\n");
    let seen = "";
    for await (const { data } of child) {
      seen += Buffer.from(data).toString();
      if (seen.includes(`typed at ${rows} 100`)) break;
    }
    assert.match(seen, /typed at 30 100/);
  }
});
