import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Belljar } from "belljar";

import { read, REPOSITORY } from "./support.js";

const document = JSON.parse(read(REPOSITORY, "docs/openapi.json"));

test("every operation of the OpenAPI document has a method", () => {
  // The compiled code has no types and comments are not quoted, so a route there is one in use.
  const built = "node_modules/belljar/dist";
  const files = readdirSync(built).filter((name) => name.endsWith(".js"));
  const code = files.map((name) => read(join(built, name))).join("");
  const routes = Object.entries<object>(document.paths).flatMap(([path, item]) =>
    Object.keys(item).map((method) => `${method.toUpperCase()} ${path}`),
  );
  assert.ok(routes.length > 50);
  assert.deepEqual(
    routes.filter((route) => !code.includes(`"${route}"`)),
    [],
  );
});

test("the server, the document and the package are of one version", async () => {
  await using belljar = new Belljar();
  assert.deepEqual(await belljar.openapi(), document);
  assert.equal(
    await belljar.version(),
    JSON.parse(read("node_modules/belljar/package.json")).version,
  );
});

test("the package exports what it promises, and no more", async () => {
  assert.deepEqual(Object.keys(await import("belljar")), ["Belljar", "BelljarError"]);
  assert.deepEqual(Object.keys(await import("belljar/mastra")), [
    "BelljarCodeModeTransport",
    "BelljarFilesystem",
    "BelljarSandbox",
    "createCodeMode",
  ]);
});
