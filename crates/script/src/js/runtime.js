// A program's tools, its console and its end, on either engine.
//
// To the host, one a line:  {"log": TEXT}   {"call": {"id", "function", "arguments"}}
//   and last one of:        {"returned": VALUE}   {"failed": ERROR}   "out_of_memory"
// From the host:            {"id", "value"}   {"id", "error": {"name", "message", "code", "tool"}}

/* exported runtime */
function runtime(engine, job) {
  "use strict";
  const { javascript, origins, advice, setup } = job;
  const { stringify } = JSON;
  const open = new Map();
  const unhandled = new Map();
  const waiting = new Map();
  let calls = 0;
  let sent = 0;
  let outcome;
  let hasEnded = false;
  let formatter;
  let encoder;

  const format = (values) => (formatter ??= engine.load("format")())(values);
  const encode = (value, name) => (encoder ??= engine.load("values")(setup))(value, name);
  const quote = (text) => encode(text.slice(0, setup.logBytes + 1));

  function end(line) {
    if (hasEnded) return;
    engine.send(`${line}\n`, true);
    hasEnded = true;
  }

  function send(line) {
    if (!hasEnded) engine.send(`${line}\n`, false);
  }

  function lineOf(error) {
    // QuickJS starts the stack in the constructors of the error's own classes.
    const classes = [];
    for (let at = error.constructor; at?.name; at = Object.getPrototypeOf(at)) classes.push(at.name);
    const frames = [...String(error.stack).matchAll(/^ +at (\S*).*\bprogram\.js:(\d+):(\d+)/gm)];
    const [, , line, column] = frames.find(([, name]) => !classes.includes(name))?.map(Number) ?? [];
    const isBefore = ([at, from]) => at < line || (at === line && from <= column);
    return (origins.findLast(isBefore) ?? origins.find(([at]) => at === line))?.[2] ?? null;
  }

  function describe(error) {
    if (typeof error?.message !== "string") return ["Error", format([error]), null];
    const code = typeof error.belljarCode === "string" ? error.belljarCode : undefined;
    return [String(error.name ?? "Error"), error.message, lineOf(error), code];
  }

  function fail(error) {
    let parts = ["Error", "the program threw a value that cannot be read", null];
    try {
      if (engine.isOutOfMemory(error)) return end('"out_of_memory"');
      parts = describe(error);
    } catch {
      // A getter of the value threw in its turn.
    }
    const [name, message, line, code] = parts;
    const where = `"line":${line},"code":${stringify(code ?? null)}`;
    end(`{"failed":{"name":${quote(name)},"message":${quote(message)},${where}}}`);
  }

  // Calls past the limit wait here, where they cost the program's memory and not the host's.
  function sendWaiting() {
    while (sent < calls && open.size - waiting.size < setup.openCalls) {
      send(waiting.get(++sent));
      waiting.delete(sent);
    }
  }

  function call(name, input) {
    return new Promise((resolve, reject) => {
      const json = input === undefined ? "{}" : encode(input, "arguments");
      const id = ++calls;
      // Made now, while the stack still holds the caller's line.
      open.set(id, { resolve, reject, failure: new Error() });
      waiting.set(id, `{"call":{"id":${id},"function":"${name}","arguments":${json}}}`);
      sendWaiting();
    });
  }

  function receive({ id, value, error }) {
    const { resolve, reject, failure } = open.get(id);
    open.delete(id);
    sendWaiting();
    if (!error) return resolve(value);
    Object.defineProperty(failure, "belljarCode", { value: error.code });
    reject(Object.assign(failure, error));
  }

  // The engine calls this when no promise job is left. `isIdle`: no timer is left either.
  function review(isIdle) {
    const isStalled = isIdle && open.size === 0;
    // One that returns nothing has often left its work to a function that it did not await.
    const isDone = outcome && (outcome.value !== undefined || open.size === 0);
    if (!isDone && !isStalled) return;
    if (unhandled.size > 0) return fail(unhandled.values().next().value);
    // With no memory left, QuickJS can drop the job that would have settled it.
    if (!isDone && engine.isOutOfMemory(null)) return fail(null);
    if (!isDone) {
      return fail({ name: "StalledError", message: "it awaits a promise that nothing can settle" });
    }
    if (advice && outcome.value === undefined) log(advice);
    try {
      const { value = null } = outcome;
      const isPlain = value === null || Number.isFinite(value);
      end(`{"returned":${isPlain ? value : encode(value, "result")}}`);
    } catch (error) {
      fail(error);
    }
  }

  const log = (...values) => send(`{"log":${quote(format(values))}}`);
  const counts = new Map();
  const starts = new Map();
  globalThis.console = {
    assert: (holds, ...values) => void (holds || log("Assertion failed", ...values)),
    group: (...values) => void (values.length > 0 && log(...values)),
    groupEnd() {},
    count(label = "default") {
      counts.set(label, (counts.get(label) ?? 0) + 1);
      log(`${label}: ${counts.get(label)}`);
    },
    time: (label = "default") => void starts.set(label, Date.now()),
    timeEnd: (label = "default") => log(`${label}: ${Date.now() - starts.get(label)}ms`),
    dir: (value) => log(value),
    table: (value) => log(value),
  };
  for (const name of ["log", "info", "warn", "error", "debug", "trace"]) console[name] = log;
  for (const name of setup.functions) globalThis[name] = (input) => call(name, input);
  Error.stackTraceLimit = 32;

  return {
    fail,
    receive,
    review,
    isWaiting: () => open.size > 0,
    track(promise, reason, isHandled) {
      if (isHandled) unhandled.delete(promise);
      else unhandled.set(promise, reason);
    },
    async start() {
      try {
        outcome = { value: await engine.evaluate(javascript, "program.js")() };
      } catch (error) {
        fail(error);
      }
    },
  };
}
