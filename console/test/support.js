// A project, a state folder, a server and a browser of a test's own.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

import AxeBuilder from "@axe-core/playwright";
import { chromium } from "playwright-core";

export function launch() {
  const executablePath =
    process.env.CHROMIUM ??
    execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--no-proxy-server"] });
}

export class World {
  root = realpathSync(mkdtempSync(join(tmpdir(), "belljar-")));
  project = join(this.root, "shop");
  env = {
    PATH: `${dirname(process.env.BELLJAR_BIN)}:/usr/bin:/bin`,
    HOME: join(this.root, "home"),
    BELLJAR_HOME: join(this.root, "state"),
  };
  #servers = [];
  #contexts = [];
  /** What the pages threw, or their security policy refused. */
  #faults = [];

  constructor(browser) {
    this.browser = browser;
    mkdirSync(this.env.HOME);
    mkdirSync(this.project);
    this.sh("git config --global user.name Test; git config --global user.email test@example.com");
    this.sh("git init -q -b main");
  }

  /** Shell text on the host, in the project. */
  sh(script, ...words) {
    const options = { cwd: this.project, env: this.env, encoding: "utf8", stdio: "pipe" };
    return execFileSync("sh", ["-ec", script, ...words], options).trim();
  }

  /** Shell text in a sandbox that holds its changes, which is made if need be. */
  agent(name, script) {
    return this.sh(`belljar run --name ${name} --overlay -- sh -ec "$0"`, script);
  }

  read(path) {
    return readFileSync(join(this.project, path), "utf8");
  }

  /** Starts a program, and returns it with its first line. */
  async start(...words) {
    const options = { cwd: this.project, env: this.env, stdio: ["ignore", "pipe", "inherit"] };
    const child = spawn(words[0], words.slice(1), options);
    this.#servers.push(child);
    const [line] = await once(createInterface(child.stdout), "line");
    return { child, line };
  }

  async serve(port = "0") {
    const { child, line } = await this.start("belljar", "ui", "--no-open", "--port", port);
    this.url = line;
    return child;
  }

  async open(options = {}, url) {
    if (!url && !this.url) await this.serve();
    const permissions = ["clipboard-read", "clipboard-write"];
    const viewport = { width: 1280, height: 760 };
    const context = await this.browser.newContext({ permissions, viewport, ...options });
    this.#contexts.push(context);
    context.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 90_000));
    const page = await context.newPage();
    page.on("pageerror", (error) => this.#faults.push(error.stack));
    page.on(
      "console",
      (line) => /Content Security|Trusted/.test(line.text()) && this.#faults.push(line.text()),
    );
    await page.goto(url ?? this.url);
    return page;
  }

  async close() {
    for (const context of this.#contexts) await context.close();
    for (const server of this.#servers) server.kill("SIGKILL");
    this.sh(`for state in "$BELLJAR_HOME" "$BELLJAR_HOME"/belljar-tenants/*; do
      for name in $(ls "$state/sandboxes" 2>&- | grep -v ^copy); do
        BELLJAR_HOME=$state belljar rm --force "$name" || true
      done; done`);
    this.sh(`chmod -R u+rwX ${this.root}`);
    rmSync(this.root, { recursive: true });
    assert.deepEqual(this.#faults, []);
  }
}

export const press = (scope, name) =>
  scope.getByRole("button", { name, exact: true }).first().click();
export const follow = (scope, name) => scope.getByRole("link", { name }).first().click();
export const see = (scope, text) => scope.getByText(text).first().waitFor();

/** Presses a button, and says yes to its question. */
export async function confirm(page, name, yes, scope = page) {
  await press(scope, name);
  await press(page.getByRole("dialog"), yes);
}

export async function assertAccessible(page) {
  const { violations } = await new AxeBuilder({ page }).analyze();
  const describe = ({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`;
  assert.deepEqual(violations.map(describe), []);
}
