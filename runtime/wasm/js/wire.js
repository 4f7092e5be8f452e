// The bytes of requests and replies. `src/wire.rs` is the other end.

/** There is no room for what a microtask needs, or for a reply. */
export class OutOfMemory extends Error {}

/** The host takes no larger reply. */
const MAX_REPLY_BYTES = 64 << 20;

export class Reader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    this.at = 0;
  }

  /** @param {number} size */
  skip(size) {
    this.at += size;
    return this.at - size;
  }

  byte() {
    return this.view.getUint8(this.skip(1));
  }

  word() {
    return this.view.getUint32(this.skip(4), true);
  }

  number() {
    return this.view.getFloat64(this.skip(8), true);
  }

  /** @param {number} size */
  take(size) {
    return this.bytes.subarray(this.skip(size), this.at);
  }

  sized() {
    return this.take(this.word());
  }

  json() {
    return JSON.parse(new TextDecoder().decode(this.sized()));
  }
}

export class Writer {
  constructor() {
    this.bytes = new Uint8Array(256);
    this.view = new DataView(this.bytes.buffer);
    this.size = 0;
  }

  /** @param {number} more */
  reserve(more) {
    if (this.size + more > MAX_REPLY_BYTES) throw new OutOfMemory();
    if (this.size + more > this.bytes.length) {
      const larger = new Uint8Array(this.size + Math.max(more, this.size) + 256);
      larger.set(this.bytes);
      this.bytes = larger;
      this.view = new DataView(larger.buffer);
    }
  }

  /**
   * Takes so many more bytes, and gives where they start.
   * @param {number} more
   */
  extend(more) {
    this.reserve(more);
    this.size += more;
    return this.size - more;
  }

  /** @param {number} value */
  byte(value) {
    const at = this.extend(1);
    this.bytes[at] = value;
    return this;
  }

  /** @param {number} value */
  word(value) {
    const at = this.extend(4);
    this.view.setUint32(at, value, true);
    return this;
  }

  /** @param {number} value */
  number(value) {
    const at = this.extend(8);
    this.view.setFloat64(at, value, true);
    return this;
  }

  /** @param {Uint8Array} bytes */
  put(bytes) {
    const at = this.extend(bytes.length);
    this.bytes.set(bytes, at);
    return this;
  }

  /** @param {Uint8Array} bytes */
  sized(bytes) {
    return this.word(bytes.length).put(bytes);
  }

  finish() {
    return this.bytes.subarray(0, this.size);
  }
}
