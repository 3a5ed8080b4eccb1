// QuickJS has no locale data, and its own methods ignore their locale. These give Node's answer
// for plain American English, and refuse the rest.

/* exported locale */
function locale(native, language, refuse) {
  "use strict";
  const CURRENCIES = { USD: "$", EUR: "€", GBP: "£" };
  const AMERICAN = /^(en([-_]US)?|C|POSIX)([.@].*)?$/i;
  const ENGLISH = /^(en([-_][a-z]{2})?|C|POSIX)([.@].*)?$/i;

  function checkLocale(method, locales, known) {
    const chosen = [locales].flat()[0] ?? language;
    if (!known.test(chosen)) refuse(`${method} for the locale ${chosen}`);
  }

  // `known` has the values that each option may take.
  function checkOptions(method, options, known) {
    for (const [name, value] of Object.entries(options)) {
      if (value !== undefined && !known[name]?.includes(value)) refuse(`${method} with ${name}: ${value}`);
    }
  }

  const COLLATION = {
    numeric: [true, false],
    sensitivity: ["base", "accent", "case", "variant"],
  };

  function compare(one, other, locales, options) {
    if (locales !== undefined || !isEnglish) checkLocale("localeCompare", locales, ENGLISH);
    if (options !== undefined) checkOptions("localeCompare", options, COLLATION);
    if (one === other) return 0;
    const ignoresCase = options?.sensitivity === "base" || options?.sensitivity === "accent";
    const order = native.collate(one.toWellFormed(), other.toWellFormed(), !!options?.numeric, ignoresCase);
    return order ?? refuse("localeCompare of text that is not plain ASCII");
  }
  const isEnglish = ENGLISH.test(language);

  const PLACES = Array.from({ length: 21 }, (_, count) => count);
  const NUMBERS = {
    style: ["decimal", "percent", "currency"],
    currency: Object.keys(CURRENCIES),
    minimumFractionDigits: PLACES,
    maximumFractionDigits: PLACES,
    useGrouping: [true, false],
  };

  // ICU rounds the shortest decimal that means the number, and not its exact value.
  function scaled(value, power) {
    const [, whole, fraction = "", exponent = 0] = /(\d+)(?:\.(\d+))?(?:e(.*))?/.exec(value);
    const shift = power + Number(exponent) - fraction.length;
    const [digits, unit] = [BigInt(whole + fraction), 10n ** BigInt(Math.abs(shift))];
    return shift >= 0 ? digits * unit : (digits + unit / 2n) / unit;
  }

  function formatNumber(value, locales, options = {}) {
    checkLocale("toLocaleString", locales, AMERICAN);
    checkOptions("toLocaleString", options, NUMBERS);
    const { style, currency, minimumFractionDigits, maximumFractionDigits, useGrouping } = options;
    const [isMoney, isPercent] = [style === "currency", style === "percent"];
    if (isMoney && !currency) throw new TypeError("the style currency needs a currency");
    if (typeof value === "number" && !Number.isFinite(value)) refuse(`toLocaleString of ${value}`);
    const least = minimumFractionDigits ?? Math.min(isMoney ? 2 : 0, maximumFractionDigits ?? 2);
    const most = maximumFractionDigits ?? Math.max(isMoney ? 2 : isPercent ? 0 : 3, least);
    if (least > most) throw new RangeError("maximumFractionDigits is less than the minimum");

    const digits = String(scaled(value, most + (isPercent ? 2 : 0))).padStart(most + 1, "0");
    const whole = digits.slice(0, digits.length - most);
    const fraction = digits.slice(whole.length).replace(/0+$/, "").padEnd(least, "0");
    return [
      value < 0 || Object.is(value, -0) ? "-" : "",
      isMoney ? CURRENCIES[currency] : "",
      useGrouping === false ? whole : whole.replace(/\B(?=(\d{3})+$)/g, ","),
      fraction && `.${fraction}`,
      isPercent ? "%" : "",
    ].join("");
  }

  function inEnglish(method, locales, text) {
    checkLocale(method, locales, ENGLISH);
    return text;
  }

  return { compare, formatNumber, inEnglish };
}
