// structuredClone for QuickJS.

/* exported clone */
function clone() {
  "use strict";
  const ERRORS = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };

  function refuse(what) {
    throw new DOMException(`${what} could not be cloned`, "DataCloneError");
  }

  // The copy, still without the members that could lead back to it.
  function shell(value, tag, copy) {
    if (Array.isArray(value)) return new Array(value.length);
    if (ArrayBuffer.isView(value)) {
      const length = tag === "DataView" ? value.byteLength : value.length;
      return new globalThis[tag](copy(value.buffer), value.byteOffset, length);
    }
    switch (tag) {
      case "Object":
        return {};
      case "Map":
      case "Set":
        return new globalThis[tag]();
      case "Date":
      case "RegExp":
        return new globalThis[tag](value);
      case "ArrayBuffer":
        return value.slice(0);
      case "Boolean":
      case "Number":
      case "String":
      case "BigInt":
        return Object(value.valueOf());
      case "Error": {
        const error = new (ERRORS[value.name] ?? Error)(value.message);
        error.stack = value.stack;
        return error;
      }
      default:
        return refuse(`a ${tag}`);
    }
  }

  function structuredClone(root) {
    const copies = new Map();

    function copy(value) {
      if (typeof value === "function" || typeof value === "symbol") refuse(`a ${typeof value}`);
      if (typeof value !== "object" || value === null) return value;
      if (copies.has(value)) return copies.get(value);
      const tag = Object.prototype.toString.call(value).slice(8, -1);
      const made = shell(value, tag, copy);
      copies.set(value, made);
      const define = (key, enumerable) => {
        const field = { value: copy(value[key]), enumerable, writable: true, configurable: true };
        Object.defineProperty(made, key, field);
      };
      if (tag === "Map") value.forEach((item, key) => made.set(copy(key), copy(item)));
      if (tag === "Set") value.forEach((item) => made.add(copy(item)));
      if (tag === "Error" && "cause" in value) define("cause", false);
      if (tag === "Object" || tag === "Array") Object.keys(value).forEach((key) => define(key, true));
      return made;
    }

    return copy(root);
  }

  return { structuredClone };
}
