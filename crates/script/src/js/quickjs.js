// Gives QuickJS timers and the web's globals, and returns the hooks that its event loop calls.

/* exported quickjs */
function quickjs(native, job) {
  "use strict";
  const timers = new Map();
  let lastTimer = 0;

  const program = native.load("runtime")(
    {
      send: native.send,
      load: native.load,
      evaluate: native.evaluate,
      // With no memory left to make an error of, QuickJS throws null.
      isOutOfMemory: (error) =>
        error === null
          ? native.hasBeenFull()
          : error?.name === "InternalError" && error.message.startsWith("out of memory"),
    },
    job,
  );

  function startTimer(callback, delay, values, repeats) {
    if (typeof callback !== "function") throw new TypeError("a timer's callback is a function");
    const id = ++lastTimer;
    const wait = delay >= 1 && delay < 2 ** 31 ? Math.trunc(delay) : 0;
    timers.set(id, { callback, values, wait, repeats, due: native.schedule(id, wait) });
    return id;
  }

  function clearTimer(id) {
    if (timers.has(id)) native.unschedule(id, timers.get(id).due);
    timers.delete(id);
  }

  function guarded(callback, values) {
    try {
      callback(...values);
    } catch (error) {
      program.fail(error);
    }
  }

  const enqueue = queueMicrotask;
  Object.assign(globalThis, {
    setTimeout: (callback, delay, ...values) => startTimer(callback, delay, values, false),
    setInterval: (callback, delay, ...values) => startTimer(callback, delay, values, true),
    setImmediate: (callback, ...values) => startTimer(callback, 0, values, false),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
    clearImmediate: clearTimer,
    queueMicrotask: (callback) => enqueue(() => guarded(callback, [])),
  });

  function defineLazily(part, ...names) {
    let loaded;
    for (const name of names) {
      const set = (value) => Object.defineProperty(globalThis, name, { value, writable: true });
      const get = () => (loaded ??= native.load(part)(native))[name];
      Object.defineProperty(globalThis, name, { get, set, configurable: true });
    }
  }
  defineLazily("clone", "structuredClone");
  defineLazily("encoding", "TextEncoder", "TextDecoder");
  defineLazily("url", "URL", "URLSearchParams");
  native.load("region")(native, job.setup.region);

  return {
    ...program,
    review: () => program.review(timers.size === 0),
    fire(id) {
      const timer = timers.get(id);
      if (timer.repeats) timer.due = native.schedule(id, Math.max(timer.wait, 1));
      else timers.delete(id);
      guarded(timer.callback, timer.values);
    },
  };
}
