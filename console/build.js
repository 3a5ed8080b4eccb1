// Bundles the console into crates/http/console. That is committed, so that installing Belljar needs
// no Node. With --check, it only says whether the bundle was made from today's sources.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";

process.chdir(import.meta.dirname);
const out = "../crates/http/console";
const stamp = join(out, "sources.sha256");

const sources = readdirSync("src", { recursive: true }).filter((name) => /\.\w+$/.test(name));
const hash = createHash("sha256");
for (const file of [
  ...sources.sort().map((name) => join("src", name)),
  "package.json",
  "build.js",
]) {
  hash.update(`${file}\0`).update(readFileSync(file));
}
const digest = `${hash.digest("hex")}\n`;

if (process.argv.includes("--check")) {
  if (readFileSync(stamp, "utf8") !== digest) {
    console.error("the console has changed: run 'npm run --workspace belljar-console build'");
    process.exitCode = 1;
  }
} else {
  const { build } = await import("esbuild");
  const { outputFiles, metafile } = await build({
    entryPoints: { console: "src/main.tsx" },
    outdir: out,
    bundle: true,
    minify: true,
    format: "esm",
    legalComments: "none",
    define: { "process.env.NODE_ENV": '"production"' },
    metafile: true,
    write: false,
  });
  for (const { path, contents } of outputFiles) {
    writeFileSync(`${path}.gz`, gzipSync(contents, { level: 9 }));
  }
  writeFileSync(join(out, "NOTICES"), notices(Object.keys(metafile.inputs)));
  writeFileSync(stamp, digest);
}

/** The licence of each package that is in the bundle. */
function notices(inputs) {
  const folders = inputs.map((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0]);
  const describe = (folder) => {
    const { name, version, license } = JSON.parse(readFileSync(resolve(folder, "package.json")));
    const files = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(basename(file)));
    const texts = files.map((file) => readFileSync(join(folder, file), "utf8").trim());
    return [`${"=".repeat(80)}\n${name} ${version}: ${license}`, ...texts].join("\n\n");
  };
  const all = [...new Set(folders.filter(Boolean))].map(describe).sort();
  return `The console holds these npm packages:\n\n${all.join("\n\n")}\n`;
}
