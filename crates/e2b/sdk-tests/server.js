// A server for a file's tests. Every address that the SDKs know of leads to it once this has loaded.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";

const { BELLJAR_BIN, BELLJAR_TEST_KERNELS, BELLJAR_CGROUP, XDG_RUNTIME_DIR } = process.env;
const folder = mkdtempSync(join(tmpdir(), "belljar-e2b-"));
const env = {
  PATH: [BELLJAR_TEST_KERNELS && `${BELLJAR_TEST_KERNELS}/bin`, "/usr/bin:/bin"]
    .filter(Boolean)
    .join(":"),
  HOME: folder,
  BELLJAR_HOME: join(folder, "state"),
  BELLJAR_CGROUP,
  XDG_RUNTIME_DIR,
};
const belljar = (words, more) =>
  execFileSync(BELLJAR_BIN, words, { env: { ...env, ...more }, encoding: "utf8" }).trim();
export const token = (tenant) => belljar(["token", "create", tenant]);

const greeter = createServer((_, response) => response.end("hello")).listen(0, "127.0.0.1");
await once(greeter, "listening");
/** A host that the policy lets clients allow. */
export const site = `localhost:${greeter.address().port}`;

const policy = join(folder, "policy.toml");
writeFileSync(policy, `[allow]\nhosts = ["${site}"]`);
const words = ["serve", "--listen=127.0.0.1:0", "--log=error", "--drain-timeout=100ms"];
const server = spawn(BELLJAR_BIN, [...words, "--policy", policy], {
  env,
  stdio: ["ignore", "pipe", "inherit"],
});
const [line] = await once(createInterface(server.stdout), "line");
const { origin, port } = new URL(line.split(" ").at(-1));
for (const name of Object.keys(process.env)) {
  if (/^E2B_|_proxy$/i.test(name)) delete process.env[name];
}
Object.assign(process.env, {
  E2B_API_URL: origin,
  E2B_SANDBOX_URL: origin,
  E2B_DOMAIN: `localhost:${port}`,
  E2B_API_KEY: token("acme"),
});

after(async () => {
  greeter.close();
  server.kill();
  await once(server, "exit");
  const tenant = { BELLJAR_HOME: join(env.BELLJAR_HOME, "belljar-tenants/acme") };
  const names = JSON.parse(belljar(["ls", "--json"], tenant)).map(({ name }) => name);
  if (names.length > 0) belljar(["rm", "--force", ...names], tenant);
  rmSync(folder, { recursive: true });
});

/** The status and the text of a page at one of the server's own names. */
export async function visit(host, path) {
  assert.ok(host.endsWith(`.localhost:${port}`), host);
  const sent = request({ host: "127.0.0.1", port, path, headers: { host } }).end();
  const [response] = await once(sent, "response");
  return [response.statusCode, await text(response)];
}

export async function eventually(holds) {
  for (const end = Date.now() + 60_000; !(await holds()); await setTimeout(20)) {
    assert.ok(Date.now() < end, "it never happened");
  }
}

export const sh = async (sandbox, script, options) =>
  (await sandbox.commands.run(script, options)).stdout.trim();
