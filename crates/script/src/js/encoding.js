// TextEncoder and TextDecoder for QuickJS, over the encoding_rs crate.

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
      while ((bytes[written] & 0xc0) === 0x80) written--;
      target.set(bytes.subarray(0, written));
      const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
      return { read: decoder.decode(bytes.subarray(0, written)).length, written };
    }
  }

  function bytesOf(input) {
    if (input instanceof ArrayBuffer) return new Uint8Array(input);
    if (!ArrayBuffer.isView(input)) throw new TypeError("decode() takes a buffer or a view of one");
    return new Uint8Array(input.buffer, input.byteOffset, input.byteLength);
  }

  class TextDecoder {
    #decode;

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      const encoding = native.encodingName(String(label));
      if (!encoding) throw new RangeError(`the encoding ${label} is not supported`);
      Object.assign(this, { encoding, fatal: Boolean(fatal), ignoreBOM: Boolean(ignoreBOM) });
    }

    decode(input = new Uint8Array(), { stream = false } = {}) {
      this.#decode ??= native.decoder(this.encoding, this.ignoreBOM);
      const [text, hasErrors] = this.#decode(bytesOf(input).toHex(), !stream);
      if (!stream) this.#decode = undefined;
      if (hasErrors && this.fatal) throw new TypeError(`the data is not valid ${this.encoding}`);
      return text;
    }
  }

  return { TextEncoder, TextDecoder };
}
