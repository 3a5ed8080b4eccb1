// Runs a program in Node. The host's lines come on descriptor 3 and go to it on descriptor 4, so
// nothing that is printed can be taken for one.

/* exported node */
function node(runtime, parts, job) {
  "use strict";
  const { writeSync } = require("node:fs");
  const { Socket } = require("node:net");
  const { parse } = JSON;
  const exit = process.exit.bind(process);
  const later = setImmediate;
  const nodeConsole = console;
  const input = new Socket({ fd: 3, readable: true, writable: false }).setEncoding("utf8");

  // Node runs out of work, and so shows that the program is stuck, only if this is let go.
  const holdInput = () => (program.isWaiting() ? input.ref() : input.unref());
  // Node reports rejections after the promise jobs, and before this.
  const reviewSoon = () => later(() => program.review(false));

  function write(text) {
    const bytes = Buffer.from(text);
    for (let done = 0; done < bytes.length; ) done += writeSync(4, bytes, done);
  }

  const program = runtime(
    {
      send(line, isLast) {
        write(line);
        if (isLast) exit(0);
        holdInput();
      },
      load: (name) => parts[name],
      // Unlike the vm module, this keeps import() working.
      evaluate: (javascript, file) => (0, eval)(`${javascript}\n//# sourceURL=${file}`),
      isOutOfMemory: (error) => error?.message === "Array buffer allocation failed",
    },
    job,
  );
  // Packages use the rest of it.
  Object.setPrototypeOf(console, nodeConsole);

  let unfinished = "";
  input.on("data", (text) => {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) program.receive(parse(line));
    holdInput();
    reviewSoon();
  });
  input.on("end", () => exit(1));
  process.on("uncaughtException", (error) => program.fail(error));
  process.on("unhandledRejection", (reason, promise) => program.track(promise, reason, false));
  process.on("rejectionHandled", (promise) => program.track(promise, undefined, true));
  process.on("beforeExit", () => program.review(true));

  // An empty line tells the host that Node has started.
  write("\n");
  holdInput();
  program.start().then(reviewSoon);
}
