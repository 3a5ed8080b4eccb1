import assert from "node:assert/strict";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { SCREENS, stage } from "./scene.js";
import { assertAccessible, confirm, follow, launch, press, see, World } from "./support.js";

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

function inWorld(name, body) {
  test(name, async (context) => {
    const world = new World(browser);
    context.after(() => world.close());
    await body(world);
  });
}

/** Opens the review of `dev`, in which `script` has changed a project with the file `lines`. */
async function review(world, script) {
  world.sh("seq 40 >lines; git add -A; git commit -qm Start");
  world.agent("dev", script);
  const page = await world.open();
  await follow(page, "changes to review");
  return page;
}

inWorld("every screen is accessible and fits, in light and in dark on a phone", async (world) => {
  stage(world);
  for (const [colorScheme, width] of [
    ["light", 1280],
    ["dark", 390],
  ]) {
    const page = await world.open({ colorScheme, viewport: { width, height: 760 } });
    for (const reach of Object.values(SCREENS)) {
      await reach(page);
      await assertAccessible(page);
      assert.ok(await page.locator("main").evaluate((it) => it.scrollWidth <= it.clientWidth));
    }
  }
});

inWorld(
  "an empty console shows how to start, and follows sandboxes from then on",
  async (world) => {
    const page = await world.open();
    await see(page, "belljar agent claude");
    assert.ok(!page.url().includes("token"));
    world.sh("belljar create a --overlay");
    world.agent("b", "echo work >file");
    await see(page, "changes to review");
    assert.deepEqual(await page.locator("a.name").allTextContents(), ["b", "a"]);

    const b = page.getByRole("article", { name: "b", exact: true });
    await press(b, "Stop");
    await see(b, "stopped");
    await press(b, "Start");
    await see(b, "running");
    await confirm(page, "Fork", "Fork", b);
    await page.getByRole("heading", { name: "b-fork" }).waitFor();
    assert.equal(world.sh("belljar exec b-fork -- cat file"), "work");
    await confirm(page, "Remove", "Remove");
    await see(page, "holds changes that would be lost");
    await press(page, "Cancel");
    assert.equal(world.sh("belljar exec b-fork -- cat file"), "work");
    await confirm(page, "Remove", "Remove");
    await press(page, "Remove anyway");
    await see(page, "b-fork is removed");
  },
);

inWorld("hunks and files are applied, discarded and undone, as they were read", async (world) => {
  const page = await review(
    world,
    "sed -i 's/^2$/two/; s/^20$/twenty/; s/^38$/late/' lines; echo a >more; echo b >rest",
  );
  await see(page, "Hunk 1 of 3");
  await press(page, "Apply hunk");
  await see(page, "Hunk 1 of 2");
  await confirm(page, "Discard hunk", "Discard");
  await page.getByText("twenty").waitFor({ state: "detached" });
  assert.equal(world.sh("grep '[a-z]' lines"), "two");

  await see(page, "late");
  await page.keyboard.press("v");
  await page.keyboard.press("j");
  await page.getByRole("heading", { name: "more" }).waitFor();
  await page.reload();
  await see(page, "1 viewed");
  await page.getByRole("button", { name: "Apply file" }).waitFor();
  world.agent("dev", "echo unseen >>more");
  await see(page, "differ from what you see");
  await press(page, "Apply file");
  await see(page, "Read the changes again");
  await confirm(page, "Discard all", "Discard");
  await page.getByRole("alert").waitFor();
  await confirm(page, "Apply all", "Apply");
  await press(page, "Read the changes again");
  await see(page, "unseen");
  assert.ok(!existsSync(join(world.project, "more")));

  await confirm(page, "Discard file", "Discard");
  await see(page, "2 changes");
  await confirm(page, "Apply all", "Apply");
  await see(page, "Nothing to review");
  assert.equal(world.sh("grep '[a-z]' lines; ls"), "two\nlate\nlines\nrest");
  await confirm(page, "Undo", "Undo");
  await see(page, "reverses this");
  assert.equal(world.sh("grep '[a-z]' lines; ls"), "two\nlines");
});

inWorld("links, modes and a missing last newline are all shown", async (world) => {
  world.sh(
    "ln -s lines was-link; ln -s lines moved; for f in was-file end mode; do echo end >$f; done",
  );
  const page = await review(
    world,
    `rm was-*; echo payload >was-link; ln -s /target was-file; ln -sf elsewhere moved
     ln -s lines fresh; printf end >end; chmod +x mode; echo secret >private; chmod 600 private`,
  );
  for (const [file, shown] of [
    ["was-link", /link is removed.*lines.*A new file.*payload/],
    ["was-file", /file is removed.*end.*new symbolic link.*\/target/],
    ["fresh", /new symbolic link.*lines$/],
    ["moved", /link leads elsewhere.*lines.*elsewhere$/],
    ["end", /end.*endAfter: no newline/],
    ["mode", /old mode 644.*new mode 755/],
    ["private", /secret.*mode 600/],
  ]) {
    await follow(page.locator(".side"), file);
    await page.locator(".hunks", { hasText: shown }).waitFor();
  }
});

inWorld("a file counts as viewed until its contents change", async (world) => {
  const page = await review(world, "echo first >a; echo steady >b; echo last >c");
  for (const text of ["first", "steady"]) {
    await see(page, text);
    await page.keyboard.press("v");
    await page.keyboard.press("j");
  }
  await see(page, "2 viewed");
  world.agent("dev", "echo other >a");
  await press(page, "Show the latest");
  await see(page, "1 viewed");
  await page.getByRole("link", { name: "added b viewed" }).waitFor();
});

inWorld("an undo is refused if another apply has come since its question", async (world) => {
  const page = await review(world, "touch one two");
  world.sh("belljar apply dev one");
  await press(page, "Undo");
  await see(page.getByRole("dialog"), ": one.");
  world.sh("belljar apply dev two");
  await press(page.getByRole("dialog"), "Undo");
  await see(page, "not what you were shown");
  assert.equal(world.sh("ls"), "lines\none\ntwo");
});

inWorld("a file whose name is not UTF-8 is read, and applied or discarded alone", async (world) => {
  const page = await review(
    world,
    String.raw`echo wanted >"$(printf 'a\377')"; echo spurned >"$(printf 'b\377')"; echo rest >c`,
  );
  await see(page, "wanted");
  await press(page, "Apply file");
  await see(page, "spurned");
  await confirm(page, "Discard file", "Discard");
  await see(page.locator(".hunks"), "rest");
  assert.equal(world.sh("cat a*; ls -b"), "wanted\na\\377\nlines");
});

inWorld("nothing hides in a name, a long command or its output", async (world) => {
  const page = await review(
    world,
    String.raw`touch "$(printf 'a\nb')"; printf 'x\342\200\256y\nz' # ${"-".repeat(600)} tail`,
  );
  await page.getByRole("heading", { name: "a\\nb" }).waitFor();
  await follow(page, "Activity");
  await press(page.locator(".event", { hasText: "more characters" }), "Output");
  await see(page, "- tail");
  await see(page.locator(".log"), "U+202E");
  assert.equal(await page.locator(".log").textContent(), "xU+202Ey\nz");
});

inWorld("a conflict is explained, and can be applied with markers", async (world) => {
  const page = await review(world, "sed -i 's/^2$/theirs/' lines");
  world.sh("sed -i 's/^2$/mine/' lines");
  await page.reload();
  await see(page, "You have changed the same part");
  await press(page, "Apply file");
  await press(page, "Apply with conflict markers");
  await see(page, "Resolve the conflict markers in lines");
  assert.match(world.read("lines"), /<<<<<<<[^]*mine[^]*theirs/);
});

inWorld("a workload's names and text stay text, and what is invisible is shown", async (world) => {
  const dot =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  world.sh(`echo ${dot} | base64 -d >logo.png`);
  const page = await review(
    world,
    `printf '<script>alert(1)</script>\\nif \\342\\200\\256admin\\342\\200\\213\\n' >'<img src=x onerror=alert(1)>.js'
     echo >>logo.png; mv lines renamed; echo 'rm -rf ~' >.envrc`,
  );
  await follow(page, "<img src=x");
  await see(page, "<script>alert(1)</script>");
  const shown = await page.locator(".hunks").innerText();
  assert.match(shown, /202e.*admin.*200b/i);
  assert.doesNotMatch(shown, /\u202e|\u200b/);
  assert.equal(await page.locator("main img, main script").count(), 0);

  await press(page, "Comment on line 1");
  await page.keyboard.type("Remove this.");
  await press(page, "Add comment");
  await press(page, "Copy 1 comment as a prompt");
  await see(page, "Copied");
  assert.match(
    await page.evaluate("navigator.clipboard.readText()"),
    /\.js:1\n> <script>.*\nRemove this\.$/,
  );

  await follow(page, ".envrc");
  await see(page, "can start programs on your machine");
  await follow(page, /renamed renamed/);
  await see(page, "lines → renamed");
  await follow(page, "logo.png");
  for (const side of ["before", "after"])
    await page.getByAltText(side).evaluate((image) => image.decode());
});

inWorld("a waiting host is answered, and a denied one allowed, with a click", async (world) => {
  world.sh("belljar create dev --ask");
  const page = await world.open();
  await follow(page, "dev");
  // A host is allowed only once its request has ended, so none is ever contacted.
  for (const [host, button, said] of [
    ["one.example.com", "Allow once", "allowed for dev"],
    ["two.example.com", "Always", "saved in"],
  ]) {
    const id = world.sh(`belljar spawn dev -- curl -s http://${host}`);
    await press(page.getByRole("alert").filter({ hasText: host }), "Deny");
    await see(page, `${host}: user denied`);
    world.sh(`belljar wait dev ${id} || true`);
    await press(page.locator(".event", { hasText: `${host}: user denied` }), button);
    await see(page, said);
  }
  const { options } = JSON.parse(world.sh("belljar inspect dev --json"));
  assert.deepEqual(options.allow_host, ["one.example.com", "two.example.com"]);
  assert.deepEqual(world.read("belljar.toml").match(/\w+.example.com/g), ["two.example.com"]);
  await page.getByLabel("Show").selectOption("Denials");
  await page.getByText("curl -s").first().waitFor({ state: "detached" });
});

inWorld("a shell survives a reload and a restart of the server", async (world) => {
  world.sh("belljar create dev");
  const server = await world.serve();
  const page = await world.open();
  await follow(page, "dev");
  await follow(page, "Terminal");
  await press(page, "Open a shell");
  await see(page, "Attached");
  await page.getByRole("link", { name: "bash running", exact: true }).waitFor();
  await page.keyboard.type("kept=$((6 * 7)); echo first-$kept\n");
  await see(page, "first-42");
  await page.reload();
  await see(page, "first-42");

  server.kill("SIGKILL");
  await see(page.locator("header"), "Reconnecting");
  await world.serve(new URL(world.url).port);
  await see(page, "Attached");
  await page.keyboard.type("echo second-$kept; exit 3\n");
  await see(page, "second-42");
  await see(page, "It has ended: exit 3");
  await page.locator("header").getByText("Reconnecting").waitFor({ state: "detached" });
});

inWorld("a checkpoint is made, compared with and restored", async (world) => {
  const page = await review(world, "echo early >early");
  await follow(page, "Checkpoints");
  await confirm(page, "New checkpoint", "Save");
  await see(page.getByRole("article"), "dev-1");
  world.agent("dev", "echo 'written later' >late");
  await follow(page, "Compare");
  await see(page, "written later");
  await see(page, "1 change ");
  await page.goBack();
  await confirm(page, "Restore", "Restore");
  await see(page, "dev-1 is restored");
  assert.equal(world.agent("dev", "ls"), "early\nlines");

  world.sh("belljar create other --overlay; belljar checkpoint create other dev-3");
  await page.reload();
  await confirm(page, "New checkpoint", "Save");
  await see(page.getByRole("article"), "dev-4");
});

inWorld("an app is rolled back, and its preview gets nothing of the console's", async (world) => {
  for (const text of ["old", "new"]) {
    world.sh(`echo '<h1>${text}</h1>' >index.html
      belljar app deploy site . --port 8000 -- sh -c 'exec python3 -m http.server $PORT'`);
  }
  world.sh("belljar spawn site -- python3 -m http.server 9000");
  const page = await world.open();
  await follow(page, "site");
  await follow(page, "Ports and app");
  await confirm(page, "Roll back", "Roll back");
  await see(page, "is serving");
  const address = await page.getByRole("link", { name: "http" }).getAttribute("href");
  assert.match(await (await fetch(address)).text(), /old/);

  await page.getByRole("spinbutton").fill("9000");
  await press(page, "Preview");
  const [preview] = await Promise.all([
    page.context().waitForEvent("page"),
    follow(page, "Open the preview"),
  ]);
  await see(preview, "Directory listing");
  const { origin } = new URL(world.url);
  const reach = `Promise.all([opener, sessionStorage.length, document.cookie, location.search,
    fetch("${origin}/v1/sandboxes").then(() => "read", () => "refused")])`;
  assert.deepEqual(await preview.evaluate(reach), [null, 0, "", "", "refused"]);
});

inWorld("a server's console needs a token, and shows one tenant's sandboxes", async (world) => {
  const { line: url } = await world.start(
    "belljar",
    "serve",
    "--listen",
    "127.0.0.1:0",
    "--log",
    "off",
  );
  const [red] = ["red", "blue"].map((tenant) => {
    const token = world.sh(`belljar token create ${tenant}`);
    world.sh(
      `curl -fsS --oauth2-bearer ${token} ${url}/v1/sandboxes -d '{"name": "of-${tenant}"}'`,
    );
    return token;
  });
  const page = await world.open({}, url);
  await page.getByLabel("Token").fill("wrong");
  await assertAccessible(page);
  await press(page, "Sign in");
  await see(page, "the token is wrong");
  await page.getByLabel("Token").fill(red);
  await press(page, "Sign in");
  await see(page, "of-red");
  assert.deepEqual(await page.locator("a.name").allTextContents(), ["of-red"]);
  assert.equal(
    world.sh(`curl -so /dev/null -w '%{http_code}' -H 'Host: example.com' ${url}`),
    "403",
  );
});

inWorld(
  "of 1,000 sandboxes, 5,000 files and 50,000 lines, only what is in view is drawn",
  async (world) => {
    world.sh("belljar create plain --no-workspace; belljar stop plain");
    const folder = (name) => join(world.env.BELLJAR_HOME, "sandboxes", name);
    for (let index = 0; index < 1000; index++) {
      cpSync(join(folder("plain"), "sandbox.json"), join(folder(`copy${index}`), "sandbox.json"));
    }
    const page = await review(
      world,
      "seq -f 'x = %g' 50000 >big.py; mkdir many; cd many; seq 5000 | xargs touch",
    );
    const assertSmall = async () => assert.ok((await page.locator("*").count()) < 10_000);
    await see(page, "5,001 changes");
    await see(page, "x = 1");
    await assertSmall();
    await page.locator(".hunks").evaluate((it) => it.scrollTo(0, it.scrollHeight));
    await see(page, "x = 50000");
    await follow(page, "Belljar");
    await see(page, "of 1002 running");
    await assertSmall();
    await page.getByLabel("Filter").fill("copy999");
    await see(page, "copy999");
  },
);
