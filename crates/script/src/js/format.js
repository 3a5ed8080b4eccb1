// What console.log prints: text as it is, data as JSON, and anything else by its kind.

/* exported format */
function format() {
  "use strict";
  const DEEPEST = 20;

  function show(value, ancestors) {
    if (typeof value === "string") return JSON.stringify(value);
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value === "function") return `[Function ${value.name || "(anonymous)"}]`;
    if (typeof value !== "object" || value === null) return String(value);
    if (ancestors.includes(value)) return "[Circular]";
    if (ancestors.length === DEEPEST) return "[…]";
    if (value instanceof Error) return `${value.name}: ${value.message}`;
    if (value instanceof RegExp) return String(value);

    const inside = [...ancestors, value];
    const inner = (item) => show(item, inside);
    const list = (items) => `[${Array.from(items, inner).join(",")}]`;
    const tag = Object.prototype.toString.call(value).slice(8, -1);
    if (Array.isArray(value)) return list(value);
    const isList = ArrayBuffer.isView(value) && "length" in value;
    if (isList || ["Map", "Set", "URLSearchParams"].includes(tag)) return `${tag} ${list(value)}`;
    if (typeof value.toJSON === "function") return inner(value.toJSON());
    const fields = Object.keys(value).map((key) => `${JSON.stringify(key)}:${inner(value[key])}`);
    return `${tag === "Object" ? "" : `${tag} `}{${fields.join(",")}}`;
  }

  const text = (value) => (typeof value === "string" ? value : show(value, []));

  function substitute(directive, rest) {
    if (directive === "%%") return "%";
    if (rest.length === 0) return directive;
    const value = rest.shift();
    if (directive === "%c") return "";
    if (directive === "%i") return String(parseInt(value));
    return text("%d%f".includes(directive) && typeof value === "string" ? Number(value) : value);
  }

  return (values) => {
    const [first, ...rest] = values;
    if (typeof first !== "string" || rest.length === 0) return values.map(text).join(" ");
    const head = first.replace(/%[%sdifjoOc]/g, (directive) => substitute(directive, rest));
    return [head, ...rest.map(text)].join(" ");
  };
}
