import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, readdirSync, watch } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { test } from "node:test";

import { Belljar } from "belljar";

import { eventually, folder, listed, refused, serve, text, TOKEN } from "./support.js";

test("a token is needed, and may end with a line break", async () => {
  await using server = await serve();
  await using belljar = new Belljar({ url: `${server.url}/`, token: `${TOKEN}\r\n` });
  await using sandbox = await belljar.temporary();
  assert.equal(await text(await sandbox.interact("printf hi")), "hi");
  await refused(belljar.temporary({ workspace: folder() }), "PERMISSION_DENIED");

  const stranger = new Belljar({ url: server.url, token: "wrong" }).sandbox(sandbox.name);
  await refused(stranger.exec("true"), "PERMISSION_DENIED", /token/);
  await refused(stranger.interact("true"), "PERMISSION_DENIED", /token/);
  await refused(sandbox.exec("cat", { input: "x".repeat(17 << 20) }), "LIMIT_EXCEEDED");
});

test("a temporary sandbox goes with its client, while the server stays", async () => {
  await using server = await serve();
  const belljar = new Belljar({ url: server.url, token: TOKEN });
  await belljar.temporary();
  assert.equal(listed().length, 1);
  await belljar.close();
  await eventually("it had gone", () => listed().length === 0);
});

test("a temporary sandbox whose making is aborted is removed", async () => {
  await using server = await serve();
  await using belljar = new Belljar({ url: server.url, token: TOKEN });
  const sandboxes = join(process.env.BELLJAR_HOME!, "sandboxes");
  mkdirSync(sandboxes, { recursive: true });
  const watcher = watch(sandboxes).unref();
  const appeared = once(watcher, "change");
  const controller = new AbortController();
  const making = belljar.temporary({ signal: controller.signal });
  controller.abort();
  await assert.rejects(making, { name: "AbortError" });
  await appeared;
  await eventually("it had gone", () => readdirSync(sandboxes).length === 0);
});

test("a client goes on across a restart of the server", async () => {
  await using first = await serve();
  await using belljar = new Belljar({ url: first.url, token: TOKEN });
  const sandbox = await belljar.create("lasting");
  const process = await sandbox.processes.spawn("echo 1; read; echo 2", { stdin: true });
  await (await sandbox.interact("true")).wait();
  const logs = process.logs({ follow: true });
  await logs.next();

  await first.stop("SIGKILL");
  await refused(logs.next(), "PROVIDER_UNAVAILABLE", /cut short/);
  await refused(sandbox.inspect(), "PROVIDER_UNAVAILABLE", /cannot reach the server at http:/);

  await using second = await serve(new URL(first.url).host);
  assert.equal(second.url, first.url);
  await process.write("\n");
  assert.equal(await text(process.logs({ follow: true })), "1\n2\n");
  assert.equal(await text(await sandbox.interact("printf again")), "again");
  await sandbox.remove();
});

test("a path in the URL is kept, and a reply that is not Belljar's is named", async () => {
  await using other = createServer((request, reply) => {
    reply.writeHead(request.url === "/prefix/healthz" ? 200 : 502).end("<html>");
  }).listen(0, "127.0.0.1");
  await once(other, "listening");
  await using belljar = new Belljar({
    url: `http://127.0.0.1:${(other.address() as AddressInfo).port}/prefix`,
  });
  await refused(belljar.version(), "PROVIDER_UNAVAILABLE", /not JSON/);
  await refused(belljar.list(), "PROVIDER_UNAVAILABLE", /502 Bad Gateway/);
  await refused(belljar.sandbox("a").interact("true"), "PROVIDER_UNAVAILABLE", /502 Bad Gateway/);
});

test("options that make no sense are refused at once", () => {
  const url = "http://127.0.0.1:1";
  for (const [options, message] of [
    [{ url: "localhost:1" }, /must look like/],
    [{ url: "" }, /must look like/],
    [{ socket: "" }, /empty/],
    [{ url, home: "x" }, /url and home/],
    [{ url, token: "a\nb" }, /one line/],
  ] as const) {
    assert.throws(() => new Belljar(options), { code: "INVALID_ARGUMENT", message });
  }
});
