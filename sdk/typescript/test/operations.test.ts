import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Belljar } from "belljar";

import { refused, serve, TOKEN, visit, WEB_SERVER } from "./support.js";

const { url, stop } = await serve();
const operator = new Belljar({ url, token: TOKEN });
after(() => operator.close().then(() => stop()));

test("a tenant's token reaches its own sandboxes, until it is revoked", async () => {
  const { id, token } = await operator.tenants.createToken("acme");
  await using acme = new Belljar({ url, token });
  await using forAcme = new Belljar({ url, token: TOKEN, tenant: "acme" });
  await acme.create("theirs");
  await refused(operator.sandbox("theirs").inspect(), "NOT_FOUND");
  await refused(acme.tenants.list(), "PERMISSION_DENIED");
  assert.equal((await operator.tenants.list())[0].name, "acme");
  assert.equal((await operator.tenants.tokens())[0].id, id);
  await operator.tenants.revokeToken(id);
  await refused(acme.list(), "PERMISSION_DENIED");
  await forAcme.sandbox("theirs").remove();
});

test("a preview needs its link, and ends when it is removed", async () => {
  await using sandbox = await operator.temporary();
  await (await sandbox.processes.spawn(WEB_SERVER)).wait({ for_port: 8000 });
  const preview = await sandbox.ports.preview(8000, { expires_in: "10m" });
  assert.equal((await visit(url, preview.url)).body, "hi\n");
  assert.equal((await visit(url, preview.origin)).status, 403);
  await sandbox.ports.removePreview(8000);
  assert.equal((await visit(url, preview.url)).status, 404);
});

test("a sandbox is paused, resumed and extended, and the server reports on it", async () => {
  const sandbox = await operator.create("watched", { ttl: "1h" });
  assert.equal((await sandbox.pause()).paused, true);
  const { paused, expires_at_ms } = await sandbox.resume();
  assert.equal(paused, false);
  assert.ok((await sandbox.extend("3h")).expires_at_ms! > expires_at_ms! + 36e5);
  assert.match(JSON.stringify(await operator.overview()), /"name":"watched"/);
  assert.match(await operator.metrics(), /sandbox="watched"/);

  const { cursor } = (await Array.fromAsync(operator.events())).at(-1)!;
  assert.equal((await sandbox.stop()).stop_cause, "requested");
  const later = await Array.fromAsync(operator.events({ after: cursor! }));
  assert.deepEqual(
    later.map((event) => [event.sandbox, event.kind]),
    [["watched", "stopped"]],
  );
});
