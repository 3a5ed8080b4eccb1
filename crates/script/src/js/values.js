// Turns a value into JSON, and refuses one that JSON would silently change.

/* exported values */
function values(setup) {
  "use strict";
  // The host's parser stops at 128.
  const DEEPEST = 100;
  const ADVICE = {
    bigint: "use String() or Number()",
    Map: "use Object.fromEntries() or [...map]",
    Set: "use [...set]",
    Promise: "await it",
  };
  const { stringify } = JSON;
  const tagOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

  function pastLimit(message) {
    const error = Object.assign(new RangeError(message), { code: "LIMIT_EXCEEDED" });
    return Object.defineProperty(error, "belljarCode", { value: error.code });
  }

  function plain(root, name) {
    const path = [];
    const ancestors = [];

    function refuse(what, advice) {
      const step = (key) => (typeof key === "number" ? `[${key}]` : `.${key}`);
      const message = `${name}${path.map(step).join("")} is ${what}, which JSON cannot carry`;
      throw new TypeError(advice ? `${message}: ${advice}` : message);
    }

    function member(key, value) {
      path.push(key);
      const copied = copy(value);
      path.pop();
      return copied;
    }

    function contents(value, tag) {
      if (Array.isArray(value)) return Array.from(value, (item, index) => member(index, item));
      if (tag === "Date" && Number.isNaN(value.getTime())) refuse("an invalid Date");
      if (ArrayBuffer.isView(value)) refuse(`a ${tag}`, "use Array.from(), or base64");
      if (typeof value.toJSON === "function") return copy(value.toJSON());
      const fields = Object.create(null);
      const keys = Object.keys(value);
      if (value instanceof Error) {
        keys.unshift("name", "message");
      } else if (tag !== "Object") {
        refuse(`a ${tag}`, ADVICE[tag]);
      } else if (keys.length === 0 && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? {})) {
        const owner = value.constructor?.name ?? "Object";
        if (owner !== "Object") refuse(`a ${owner} without public fields`, "give it toJSON()");
      }
      for (const key of keys) fields[key] = member(key, value[key]);
      return fields;
    }

    function copy(value) {
      const type = typeof value;
      if (type === "number" && !Number.isFinite(value)) refuse(String(value));
      if (type === "bigint") refuse(`the BigInt ${value}`, ADVICE.bigint);
      if (type === "function" || type === "symbol") refuse(`a ${type}`);
      if (type !== "object" || value === null) return value;
      if (ancestors.includes(value)) refuse("a cycle");
      if (ancestors.length === DEEPEST) {
        throw pastLimit(`${name} is nested more than ${DEEPEST} levels deep`);
      }
      ancestors.push(value);
      const copied = contents(value, tagOf(value));
      ancestors.pop();
      return copied;
    }

    return copy(root);
  }

  // Without a name, it is the runtime's own text, which has been cut to size already.
  return (value, name) => {
    const json = stringify(name ? plain(value, name) : value) ?? "null";
    if (name && json.length > setup.valueBytes) {
      throw pastLimit(`${name} is larger than the limit of ${setup.valueBytes} bytes`);
    }
    // Half of a surrogate pair, as slice() can leave, has no form in UTF-8.
    if (!json.includes("\\ud")) return json;
    return json.replace(/\\(?:\\|ud[89a-f]..)/g, (found) => (found === "\\\\" ? found : "\ufffd"));
  };
}
