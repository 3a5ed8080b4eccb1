// Prepares a sandbox once, tries several fixes in forks of it at the same time, and keeps one that
// passes the test.

import { randomUUID } from "node:crypto";

import { Belljar } from "belljar";

await using belljar = new Belljar();
await using base = await belljar.temporary();

await base.files.write("test.sh", '[ "$(sh answer.sh)" = 42 ]');
const { name: prepared } = await base.checkpoint(`prepared-${randomUUID()}`);

async function attempt(fix: string): Promise<string> {
  await using fork = await belljar.temporary({ from: prepared });
  await fork.files.write("answer.sh", fix);
  const { exit_code } = await fork.exec("sh test.sh", { timeout: "1m" });
  return exit_code === 0 ? fix : "";
}

try {
  const results = await Promise.all(["echo $((6 + 7))", "echo $((6 * 7))", "echo 67"].map(attempt));
  console.log(results.find(Boolean)); // echo $((6 * 7))
} finally {
  await belljar.removeCheckpoint(prepared);
}
