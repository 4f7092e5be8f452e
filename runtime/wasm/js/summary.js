// Folds a reduced job's records exactly, so that only totals cross the network. `src/summary.rs` reads them.

/**
 * @typedef {{squares: boolean, extremes: boolean, edges: number[]}} Measures
 * @typedef {{isNamed: boolean, columns: Measures[], pick: {least: boolean, column: number} | null}} Plan
 * @typedef {{high: number, low: number, record: Uint8Array}} Best A value's rank, and its record or its row's.
 * @typedef {import("./wire.js").Writer} Writer
 */

const [INT, LONG, FLOAT, DOUBLE] = [2, 3, 4, 5];
const SIZES = new Uint8Array([1, 1, 4, 8, 4, 8]);

const [WHOLE, INFINITY, NEGATIVE_INFINITY, NAN, LENGTH, FIRST_BIN] = [2048, 2049, 2050, 2051, 2052, 4096];
const PART_BITS = 19;
const MAX_RANK = 4;

/** A limb stays exact for so many values, as a square adds under 2³⁴ to it. A record has two bytes at least. */
const MAX_VALUES = 1 << 19;

/** With so many entries, a summary should be sent. */
const MAX_ENTRIES = 1 << 14;

const scratch = new DataView(new ArrayBuffer(8));
const NONE = new Uint8Array();

export class Summary {
  /** @param {Plan} plan */
  constructor(plan) {
    this.plan = plan;
    this.width = plan.columns.some((column) => column.squares) ? 12 : 5;
    /** The element and the kind of each entry. */
    this.keys = new Int32Array(2 * 64);
    this.limbs = new Float64Array(this.width * 64);
    /** A hash table, with one more than the number of each entry. */
    this.table = new Int32Array(2 * 64);
    this.entries = 0;
    this.values = 0;
    /** The tag of the values in each column that are compared, or -1. */
    this.tags = new Int8Array(plan.columns.length).fill(-1);
    this.compares = plan.columns.map((column, number) => column.extremes || plan.pick?.column === number);
    /** @type {(Best | undefined)[]} The least and the greatest of each column, and then the row that is picked. */
    this.bests = [];
  }

  isFull() {
    return this.entries >= MAX_ENTRIES;
  }

  /** @param {number} size Bytes of records. */
  hasRoomFor(size) {
    return this.values + size / 2 <= MAX_VALUES;
  }

  /**
   * Whether these records are whole rows that it can hold.
   * @param {DataView} view
   * @param {number} at
   * @param {number} end
   */
  accepts(view, at, end) {
    const { isNamed, columns } = this.plan;
    const { tags, compares } = this;
    let column = 0;
    while (at < end) {
      if (isNamed) {
        if (view.getUint8(at) !== LONG || at + 9 >= end) return false;
        const element = view.getInt32(at + 1, true);
        column = view.getUint32(at + 5, true);
        at += 9;
        if (column >= columns.length) return false;
        if (element < 0) {
          const isLength = (element & 0x7fffffff) < MAX_RANK && view.getUint8(at) === INT;
          if (!isLength || view.getInt32(at + 1, true) < 0) return false;
          at += 5;
          continue;
        }
        if (element > 0 && compares[column]) return false;
      }
      const tag = view.getUint8(at);
      if (tag > DOUBLE) return false;
      if (compares[column]) {
        if (tags[column] >= 0 && tags[column] !== tag) return false;
        tags[column] = tag;
      }
      at += 1 + SIZES[tag];
      if (++column === columns.length) column = 0;
    }
    return isNamed || column === 0;
  }

  /**
   * Adds records that it accepts.
   * @param {DataView} view
   * @param {number} at
   * @param {number} end
   */
  add(view, at, end) {
    const { isNamed, columns, pick } = this.plan;
    let [column, element, rowStart, leader] = [0, 0, at, at];
    this.values += (end - at) / 2;
    while (at < end) {
      if (isNamed) {
        element = view.getInt32(at + 1, true);
        column = view.getUint32(at + 5, true);
        at += 9;
      }
      const tag = view.getUint8(at);
      const next = at + 1 + SIZES[tag];
      if (element < 0) {
        this.noteLength(column, element & 0x7fffffff, view.getInt32(at + 1, true));
      } else {
        this.addValue(view, at + 1, tag, column, element);
        if (columns[column].extremes) {
          this.compare(2 * column, true, view, at, at, next);
          this.compare(2 * column + 1, false, view, at, at, next);
        }
      }
      if (pick !== null && column === pick.column) leader = at;
      at = next;
      if (++column === columns.length) {
        if (pick !== null) this.compare(2 * column, pick.least, view, leader, rowStart, at);
        column = 0;
        rowStart = at;
      }
    }
  }

  /**
   * @param {DataView} view
   * @param {number} at Where the value's bits are.
   * @param {number} tag
   * @param {number} column
   * @param {number} element
   */
  addValue(view, at, tag, column, element) {
    const measures = this.plan.columns[column];
    // The value's magnitude is these two halves, times the scale.
    let high = 0;
    let low = 0;
    let scale = 1;
    let part = WHOLE;
    let value = 0;
    if (tag < LONG) {
      value = tag === INT ? view.getInt32(at, true) : view.getUint8(at);
      low = Math.abs(value) | 0;
      if (value < 0) scale = -1;
    } else if (tag === LONG) {
      low = view.getInt32(at, true);
      high = view.getInt32(at + 4, true);
      value = high * 2 ** 32 + (low >>> 0);
      if (high < 0) {
        scale = -1;
        high = (~high + (low === 0 ? 1 : 0)) | 0;
        low = -low | 0;
      }
    } else {
      value = tag === FLOAT ? view.getFloat32(at, true) : view.getFloat64(at, true);
      scratch.setFloat64(0, value, true);
      low = scratch.getInt32(0, true);
      high = scratch.getInt32(4, true);
      const exponent = (high >>> 20) & 0x7ff;
      if (high < 0) scale = -1;
      high = (high & 0xfffff) | (exponent > 0 ? 1 << 20 : 0);
      part = Math.max(exponent, 1) - 1;
      if (exponent === 0x7ff) {
        part = Number.isNaN(value) ? NAN : value > 0 ? INFINITY : NEGATIVE_INFINITY;
      } else if (!measures.squares) {
        // Eight sizes share an entry, which keeps a tally's summary small.
        scale *= 1 << (part & 7);
        part &= ~7;
      }
    }
    if (measures.edges.length > 0) {
      const bin = this.entry(element, (column << PART_BITS) | (FIRST_BIN + edgesReached(measures.edges, value)));
      this.limbs[bin] += 1;
    }
    const entry = this.entry(element, (column << PART_BITS) | part);
    const { limbs } = this;
    const d0 = low & 0xffff;
    const d1 = low >>> 16;
    const d2 = high & 0xffff;
    const d3 = high >>> 16;
    limbs[entry] += 1;
    limbs[entry + 1] += d0 * scale;
    limbs[entry + 2] += d1 * scale;
    limbs[entry + 3] += d2 * scale;
    limbs[entry + 4] += d3 * scale;
    if (measures.squares) {
      limbs[entry + 5] += d0 * d0;
      limbs[entry + 6] += 2 * d0 * d1;
      limbs[entry + 7] += 2 * d0 * d2 + d1 * d1;
      limbs[entry + 8] += 2 * (d0 * d3 + d1 * d2);
      limbs[entry + 9] += 2 * d1 * d3 + d2 * d2;
      limbs[entry + 10] += 2 * d2 * d3;
      limbs[entry + 11] += d3 * d3;
    }
  }

  /**
   * The entry of an axis has its greatest length, its least other than 0, and whether it has had 0.
   * @param {number} column
   * @param {number} axis
   * @param {number} length
   */
  noteLength(column, axis, length) {
    const entry = this.entry(axis, (column << PART_BITS) | LENGTH);
    const { limbs } = this;
    limbs[entry + 1] = Math.max(limbs[entry + 1], length);
    if (length === 0) limbs[entry + 3] = 1;
    else limbs[entry + 2] = Math.min(limbs[entry + 2] || length, length);
  }

  /**
   * Keeps the records from `start` to `end` if the value at `at` lies further to one side than the best so far. NaN lies
   * beyond all else on either, and -0 below 0.
   * @param {number} place
   * @param {boolean} least
   * @param {DataView} view
   * @param {number} at
   * @param {number} start
   * @param {number} end
   */
  compare(place, least, view, at, start, end) {
    const tag = view.getUint8(at);
    let high = 0;
    let low = 0;
    if (tag === LONG) {
      high = view.getInt32(at + 5, true);
      low = view.getUint32(at + 1, true);
    } else if (tag < LONG) {
      high = tag === INT ? view.getInt32(at + 1, true) : view.getUint8(at + 1);
    } else {
      high = tag === FLOAT ? view.getFloat32(at + 1, true) : view.getFloat64(at + 1, true);
      low = Object.is(high, -0) ? -1 : 0;
    }
    if (least) [high, low] = [-high, -low];
    if (Number.isNaN(high)) [high, low] = [Infinity, 1];
    const best = this.bests[place];
    if (best === undefined || high > best.high || (high === best.high && low > best.low)) {
      this.bests[place] = { high, low, record: new Uint8Array(view.buffer, start, end - start).slice() };
    }
  }

  /**
   * Where the limbs of an entry start. It is made if there is none.
   * @param {number} element
   * @param {number} kind
   * @returns {number}
   */
  entry(element, kind) {
    const { keys, table } = this;
    const hash = Math.imul(element + Math.imul(kind, 0x85ebca6b), 0x9e3779b1);
    for (let slot = hash ^ (hash >>> 15); ; slot++) {
      const number = table[slot & (table.length - 1)] - 1;
      if (number < 0) return this.addEntry(element, kind, slot & (table.length - 1));
      if (keys[2 * number] === element && keys[2 * number + 1] === kind) return number * this.width;
    }
  }

  /**
   * @param {number} element
   * @param {number} kind
   * @param {number} slot
   */
  addEntry(element, kind, slot) {
    const { keys, limbs, entries } = this;
    if (2 * entries === keys.length) {
      this.keys = new Int32Array(2 * keys.length);
      this.table = new Int32Array(2 * keys.length);
      this.limbs = new Float64Array(2 * limbs.length);
      this.limbs.set(limbs);
      this.entries = 0;
      for (let number = 0; number < entries; number++) this.entry(keys[2 * number], keys[2 * number + 1]);
      return this.entry(element, kind);
    }
    keys[2 * entries] = element;
    keys[2 * entries + 1] = kind;
    this.table[slot] = ++this.entries;
    return entries * this.width;
  }

  /**
   * Writes what it holds, and starts again.
   * @param {Writer} writer
   */
  take(writer) {
    const { columns } = this.plan;
    const record = (/** @type {number} */ place) => this.bests[place]?.record ?? NONE;
    writer.sized(record(2 * columns.length));
    columns.forEach((column, number) => {
      const [least, greatest] = [record(2 * number), record(2 * number + 1)];
      if (column.extremes)
        writer
          .word(least.length + greatest.length)
          .put(least)
          .put(greatest);
    });
    writer.word(this.entries);
    for (let number = 0; number < this.entries; number++) {
      writer.word(this.keys[2 * number]).word(this.keys[2 * number + 1]);
      for (let limb = 0; limb < this.width; limb++) writer.number(this.limbs[number * this.width + limb]);
    }
    this.limbs.fill(0, 0, this.entries * this.width);
    this.table.fill(0);
    this.tags.fill(-1);
    [this.entries, this.values, this.bests] = [0, 0, []];
  }
}

/**
 * How many of these rising edges a value has reached. NaN reaches one more than there are.
 * @param {number[]} edges
 * @param {number} value
 */
function edgesReached(edges, value) {
  if (Number.isNaN(value)) return edges.length + 1;
  let low = 0;
  for (let high = edges.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (edges[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}
