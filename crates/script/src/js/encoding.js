// TextEncoder and TextDecoder for QuickJS. UTF-8 only.

/* exported encoding */
function encoding(native) {
  "use strict";

  class TextEncoder {
    get encoding() {
      return "utf-8";
    }

    encode(text = "") {
      return native.encodeUtf8(String(text).toWellFormed());
    }

    encodeInto(text, target) {
      const bytes = this.encode(text);
      let written = Math.min(bytes.length, target.length);
      while (isContinuation(bytes[written])) written--;
      target.set(bytes.subarray(0, written));
      return { read: native.decodeUtf8(bytes.subarray(0, written).toHex(), false).length, written };
    }
  }

  const isContinuation = (byte) => (byte & 0xc0) === 0x80;

  function bytesOf(input) {
    if (input instanceof ArrayBuffer) return new Uint8Array(input);
    if (!ArrayBuffer.isView(input)) throw new TypeError("decode() takes a buffer or a view of one");
    return new Uint8Array(input.buffer, input.byteOffset, input.byteLength);
  }

  // How many bytes at the end begin a character without finishing it.
  function unfinishedLength(bytes) {
    for (let length = 1; length <= Math.min(3, bytes.length); length++) {
      const byte = bytes[bytes.length - length];
      if (!isContinuation(byte)) return Math.clz32(~byte << 24) > length ? length : 0;
    }
    return 0;
  }

  class TextDecoder {
    #held = "";
    #hasBegun = false;

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      if (!/^\s*(unicode-1-1-)?utf-?8\s*$/i.test(label)) {
        throw new RangeError(`the encoding ${label} is not supported, only utf-8`);
      }
      Object.assign(this, { encoding: "utf-8", fatal: Boolean(fatal), ignoreBOM });
    }

    decode(input = new Uint8Array(), { stream = false } = {}) {
      const hex = this.#held + bytesOf(input).toHex();
      const end = hex.length - (stream ? 2 * unfinishedLength(Uint8Array.fromHex(hex.slice(-6))) : 0);
      this.#held = hex.slice(end);
      const text = native.decodeUtf8(hex.slice(0, end), this.fatal);
      if (text === undefined) throw new TypeError("the data is not valid utf-8");
      const hasMark = !this.#hasBegun && !this.ignoreBOM && text.startsWith("\ufeff");
      this.#hasBegun = stream && (this.#hasBegun || text !== "");
      return hasMark ? text.slice(1) : text;
    }
  }

  return { TextEncoder, TextDecoder };
}
