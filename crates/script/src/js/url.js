// URL and URLSearchParams for QuickJS, over the url crate.

/* exported url */
function url(native) {
  "use strict";
  const PARTS = "protocol username password host hostname port pathname search hash".split(" ");
  const text = (value) => String(value).toWellFormed();
  const parseQuery = (query) => native.parseQuery(text(query).replace(/^\?/, ""));
  const parse = (href, base) => native.parseUrl(text(href), base === undefined ? base : text(base));
  // Makes a URL's parameters follow its query, and its query follow them.
  let bind;

  class URLSearchParams {
    #pairs;
    #onChange;

    static {
      bind = (parameters, query, onChange) => {
        parameters.#pairs = parseQuery(query);
        parameters.#onChange = onChange;
      };
    }

    constructor(source = "") {
      if (typeof source !== "object" || source === null) {
        this.#pairs = parseQuery(source ?? "");
        return;
      }
      const pairs = Symbol.iterator in source ? source : Object.entries(source);
      this.#pairs = Array.from(pairs, (pair) => Array.from(pair, text));
      if (this.#pairs.some((pair) => pair.length !== 2)) {
        throw new TypeError("each parameter is a name and a value");
      }
    }

    #replace(pairs) {
      this.#pairs = pairs;
      this.#onChange?.(this.toString());
    }

    #matcher(name, value) {
      return (pair) => pair[0] === text(name) && (value === undefined || pair[1] === text(value));
    }

    get size() {
      return this.#pairs.length;
    }

    get [Symbol.toStringTag]() {
      return "URLSearchParams";
    }

    append(name, value) {
      this.#pairs.push([text(name), text(value)]);
      this.#replace(this.#pairs);
    }

    delete(name, value) {
      const matches = this.#matcher(name, value);
      this.#replace(this.#pairs.filter((pair) => !matches(pair)));
    }

    get(name) {
      return this.#pairs.find(this.#matcher(name))?.[1] ?? null;
    }

    getAll(name) {
      return this.#pairs.filter(this.#matcher(name)).map((pair) => pair[1]);
    }

    has(name, value) {
      return this.#pairs.some(this.#matcher(name, value));
    }

    set(name, value) {
      const matches = this.#matcher(name);
      const first = this.#pairs.find(matches);
      if (!first) return this.append(name, value);
      first[1] = text(value);
      this.#replace(this.#pairs.filter((pair) => pair === first || !matches(pair)));
    }

    sort() {
      this.#replace(this.#pairs.toSorted(([one], [other]) => (one > other) - (one < other)));
    }

    forEach(callback, self) {
      for (const [name, value] of this) callback.call(self, value, name, this);
    }

    // By index, since the list may change meanwhile.
    *entries() {
      for (let index = 0; index < this.#pairs.length; index++) yield [...this.#pairs[index]];
    }

    keys() {
      return this.entries().map(([name]) => name);
    }

    values() {
      return this.entries().map(([, value]) => value);
    }

    [Symbol.iterator]() {
      return this.entries();
    }

    toString() {
      return native.writeQuery(this.#pairs);
    }
  }

  class URL {
    #href;
    #parameters = new URLSearchParams();

    static {
      for (const part of PARTS) {
        Object.defineProperty(this.prototype, part, {
          get() {
            return native.urlPart(this.#href, part);
          },
          set(value) {
            this.#become(this.#with(part, value));
          },
        });
      }
    }

    static canParse(href, base) {
      return parse(href, base) !== undefined;
    }

    static parse(href, base) {
      return URL.canParse(href, base) ? new URL(href, base) : null;
    }

    constructor(href, base) {
      this.#become(parse(href, base));
    }

    #with(part, value) {
      return native.withUrlPart(this.#href, part, text(value)) ?? this.#href;
    }

    #become(href) {
      if (href === undefined) throw new TypeError("Invalid URL");
      this.#href = href;
      bind(this.#parameters, this.search, (query) => (this.#href = this.#with("search", query)));
    }

    get href() {
      return this.#href;
    }

    set href(href) {
      this.#become(parse(href));
    }

    get origin() {
      return native.urlPart(this.#href, "origin");
    }

    get searchParams() {
      return this.#parameters;
    }

    get [Symbol.toStringTag]() {
      return "URL";
    }

    toString() {
      return this.#href;
    }

    toJSON() {
      return this.#href;
    }
  }

  return { URL, URLSearchParams };
}
