// Replaces each of QuickJS's methods whose answer depends on a locale or a time zone, and would
// differ from Node's.

/* exported region */
function region(native, place) {
  "use strict";
  function refuse(what) {
    throw new RangeError(`${what} needs the node engine (--engine node)`);
  }

  function replace({ prototype }, methods) {
    for (const [name, value] of Object.entries(methods)) {
      Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
    }
  }
  const refusing = (names, detail = "") =>
    Object.fromEntries(names.map((name) => [name, () => refuse(name + detail)]));

  let loaded;
  const locale = () => (loaded ??= native.load("locale")(native, place.language, refuse));
  function toLocaleString(locales, options) {
    return locale().formatNumber(this.valueOf(), locales, options);
  }
  replace(Number, { toLocaleString });
  replace(BigInt, { toLocaleString });
  replace(String, {
    localeCompare(other, locales, options) {
      return locale().compare(String(this), String(other), locales, options);
    },
    toLocaleLowerCase(locales) {
      return locale().inEnglish("toLocaleLowerCase", locales, String(this).toLowerCase());
    },
    toLocaleUpperCase(locales) {
      return locale().inEnglish("toLocaleUpperCase", locales, String(this).toUpperCase());
    },
  });
  for (const list of [Array, Object.getPrototypeOf(Uint8Array)]) {
    replace(list, refusing(["toLocaleString"], " of an array"));
  }
  replace(Date, refusing(["toLocaleString", "toLocaleDateString", "toLocaleTimeString"], " of a Date"));
  const get = (_, name) => (typeof name === "string" ? refuse(`Intl.${name}`) : undefined);
  Object.defineProperty(globalThis, "Intl", { value: new Proxy({}, { get }), writable: true, configurable: true });

  // Node ends these with the zone's name, of which only that of UTC is known here.
  for (const name of ["toString", "toTimeString"]) {
    const own = Date.prototype[name];
    const isUtc = () => [-3e12, 0, 1.7e12, 1.72e12].every((time) => !new Date(time).getTimezoneOffset());
    replace(Date, {
      [name]() {
        return own.call(this).replace(/GMT\+0000$/, (end) => (isUtc() ? `${end} (Coordinated Universal Time)` : end));
      },
    });
  }

  if (place.unknownZone === null) return;
  const detail = ` in the time zone ${place.unknownZone}, which has no file in /usr/share/zoneinfo,`;
  const isLocal = (name) => /^[gs]et(?!UTC|Time$)|^to(Date|Time)?String$/.test(name);
  replace(Date, refusing(Object.getOwnPropertyNames(Date.prototype).filter(isLocal), detail));
  const ZONED = /^\d{4}(-\d\d){0,2}$|(Z|GMT|UTC|:\d\d(\.\d+)? ?[+-]\d\d:?\d\d)$/;
  function zoned(values) {
    const isLocal = values.length > 1 || (typeof values[0] === "string" && !ZONED.test(values[0]));
    return isLocal ? refuse(`a local time${detail}`) : values;
  }
  const { parse } = Date;
  Date.parse = (text) => parse(...zoned([String(text)]));
  Date.prototype.constructor = globalThis.Date = new Proxy(Date, {
    apply: () => refuse(`Date()${detail}`),
    construct: (own, values, target) => Reflect.construct(own, zoned(values), target),
  });
}
