// The linear memory, and the part of it that arrays and output take.

import { OutOfMemory } from "./wire.js";

const PAGE_BYTES = 1 << 16;

export class Heap {
  /**
   * @param {WebAssembly.Memory} memory
   * @param {number} start The first address that the module does not use itself.
   * @param {number} maxBytes
   */
  constructor(memory, start, maxBytes) {
    this.memory = memory;
    this.bytes = new Uint8Array(memory.buffer);
    this.view = new DataView(memory.buffer);
    // Past 2 GiB, addresses would reach JavaScript as negative numbers.
    this.maxBytes = Math.min(maxBytes, 2 ** 31 - PAGE_BYTES);
    /** All from here on is free. */
    this.top = start;
    /** @type {Map<number, number>} The end of each block in use, by its start. */
    this.used = new Map();
    /** @type {Map<number, number>} The end of each free block below the top, by its start. */
    this.freeEnds = new Map();
    /** @type {Map<number, number>} The start of each, by its end. */
    this.freeStarts = new Map();
  }

  /** @param {number} address */
  word(address) {
    return this.view.getInt32(address, true);
  }

  /**
   * @param {number} address
   * @param {number} value
   */
  setWord(address, value) {
    this.view.setInt32(address, value, true);
  }

  /** @param {number} address */
  number(address) {
    return this.view.getFloat64(address, true);
  }

  /**
   * @param {number} address
   * @param {number} value
   */
  setNumber(address, value) {
    this.view.setFloat64(address, value, true);
  }

  /**
   * It is valid until the next allocation.
   * @param {number} address
   * @param {number} size
   */
  slice(address, size) {
    return this.bytes.subarray(address, address + size);
  }

  /**
   * A block with anything in it.
   * @param {number} wanted
   */
  allocate(wanted) {
    const size = Math.max(Math.ceil(wanted / 16), 1) * 16;
    for (const [start, end] of this.freeEnds) {
      if (end - start >= size) {
        this.take(start, end);
        if (start + size < end) this.give(start + size, end);
        this.used.set(start, start + size);
        return start;
      }
    }
    const start = this.top;
    this.reach(start + size);
    this.top += size;
    this.used.set(start, this.top);
    return start;
  }

  /** @param {number} address That of a block, or 0. */
  free(address) {
    let [start, end] = [address, this.used.get(address)];
    if (end === undefined) return;
    this.used.delete(address);
    const [before, after] = [this.freeStarts.get(start), this.freeEnds.get(end)];
    if (before !== undefined) {
      this.take(before, start);
      start = before;
    }
    if (after !== undefined) {
      this.take(end, after);
      end = after;
    }
    if (end === this.top) this.top = start;
    else this.give(start, end);
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  give(start, end) {
    this.freeEnds.set(start, end);
    this.freeStarts.set(end, start);
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  take(start, end) {
    this.freeEnds.delete(start);
    this.freeStarts.delete(end);
  }

  /** @param {number} end */
  reach(end) {
    if (end <= this.bytes.length) return;
    if (end > this.maxBytes) throw new OutOfMemory();
    // Growing may cost as much as a copy, so it is done in steps that grow too.
    const wanted = Math.min(Math.max(end, this.bytes.length * 1.25), this.maxBytes);
    try {
      this.memory.grow(Math.ceil((wanted - this.bytes.length) / PAGE_BYTES));
    } catch {
      throw new OutOfMemory();
    }
    this.bytes = new Uint8Array(this.memory.buffer);
    this.view = new DataView(this.memory.buffer);
  }
}
