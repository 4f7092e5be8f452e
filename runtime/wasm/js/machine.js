// One instance of a translated module. It keeps the frames that the code has saved, its arrays' buffers and its output.

import { fma } from "./fma.js";
import { Heap } from "./heap.js";
import { OutOfMemory } from "./wire.js";

/**
 * What `src/program.rs` says of a module. Most numbers are addresses, which `src/layout.rs` explains.
 * @typedef {object} Description
 * @property {Record<Cell, number>} cells
 * @property {Record<"data" | "length" | "size" | "source" | "buffer" | "capacity" | "bytes", number>} array
 * @property {Record<"function" | "pc", number>} frame
 * @property {{recordSize: number, frameBytes: number, results: Record<number, number[]>}[]} functions
 * @property {number} globals
 * @property {number} savedGlobals
 * @property {number} globalBytes
 * @property {number} parameters
 * @property {number} nextParameters
 * @property {number} parameterSteps
 * @property {number} parameterBytes
 * @property {number} transfer
 * @property {number} unwound
 * @property {number} resumedFrame
 * @property {number} savedFrame
 * @property {[number, number][]} savedArrays
 * @property {boolean} hasSetup
 * @property {number[]} setupParameters
 * @property {number} arrays
 * @property {number} heap
 * @property {number} maxDepth
 * @property {number} nativeFrameBytes
 *
 * @typedef {"ceiling" | "callCeiling" | "memoryRoom" | "arrayBytes" | "arrayTop" | "excess" | "status" | "fuel" | "detail"
 *   | "lengthDetail" | "unwound" | "frame" | "out" | "outRoom" | "values" | "outputLeft" | "halt" | "hasSetup"
 *   | "setupFuel" | "left" | "listed" | "table" | "outEnough" | "row" | "startFuel" | "finishedOut"} Cell
 *
 * @typedef {{index: number, pc: number, record: Uint8Array}} Frame
 * @typedef {(fuel: number) => number} Entry
 * @typedef {import("./wire.js").Reader} Reader
 * @typedef {import("./wire.js").Writer} Writer
 */

/** Why the code has stopped. `Status` in `src/layout.rs` has the same numbers. */
export const Status = Object.freeze({
  returned: 0,
  safepoint: 1,
  ceiling: 2,
  setupEnd: 3,
  partialRow: 4,
  memoryLimit: 6,
  stepLimit: 7,
  callDepth: 8,
});

/** So many spare bytes follow an array's capacity, and the output's room. */
const PADDING = 16;

const OUTPUT_BYTES = 128 << 10;

export class Machine {
  /**
   * @param {Description} description
   * @param {WebAssembly.Module} module
   * @param {number} maxBytes
   */
  constructor(description, module, maxBytes) {
    const host = {
      grow: this.grow.bind(this),
      reserveOutput: this.reserveOutput.bind(this),
      release: this.release.bind(this),
      outOfMemory() {
        throw new OutOfMemory();
      },
      fma,
    };
    const { exports } = new WebAssembly.Instance(module, { host });
    this.description = description;
    this.cells = description.cells;
    this.heap = new Heap(/** @type {WebAssembly.Memory} */ (exports.memory), description.heap, maxBytes);
    this.batch = /** @type {Entry} */ (exports.batch);
    /** Only some modules have code for lanes. */
    this.gangs = /** @type {Entry | undefined} */ (exports.gangs);
    this.resumes = description.functions.map((_, index) => /** @type {Entry} */ (exports[`resume${index}`]));
    this.assign = /** @type {(array: number, other: number) => void} */ (exports.assign);
    this.close = /** @type {(first: number) => void} */ (exports.close);
    this.smallestFrame = description.functions.reduce((least, it) => Math.min(least, it.frameBytes), Infinity);
    /** @type {Frame[]} The running microtask's, the innermost last. */
    this.frames = [];
    /** What they count towards the limit on memory. */
    this.frameBytes = 0;
    this.memoryLimit = 0;
    /** @type {number | undefined} The steps of the set-up, if its end is saved. */
    this.setupSteps = undefined;
    /** The steps that the last call has taken, and the fuel that it has left. */
    this.steps = 0;
    this.fuel = 0;
    this.output = this.heap.allocate(OUTPUT_BYTES + PADDING);
    this.heap.setWord(this.cells.out, this.output);
    this.heap.setWord(this.cells.outRoom, this.output + OUTPUT_BYTES);
    this.heap.setWord(this.cells.arrayTop, description.arrays);
  }

  /**
   * Gives an array at least so many bytes of its own. One that is appended to gets more.
   * @param {number} array
   * @param {number} size
   */
  grow(array, size) {
    const { heap } = this;
    const at = this.description.array;
    const [old, kept] = [heap.word(array + at.buffer), heap.word(array + at.source) ? 0 : heap.word(array + at.size)];
    if (kept === 0) this.release(array);
    let capacity = Math.max(size, 1.5 * kept, 48);
    if (heap.top + capacity + PADDING > heap.maxBytes) capacity = size;
    const buffer = heap.allocate(capacity + PADDING);
    if (kept > 0) {
      heap.bytes.copyWithin(buffer, old, old + kept);
      heap.free(old);
      heap.setWord(array + at.data, buffer);
    }
    heap.setWord(array + at.buffer, buffer);
    heap.setWord(array + at.capacity, Math.floor(capacity));
  }

  /** @param {number} array */
  release(array) {
    const at = this.description.array;
    this.heap.free(this.heap.word(array + at.buffer));
    this.heap.setWord(array + at.buffer, 0);
    this.heap.setWord(array + at.capacity, 0);
  }

  /** @param {number} size */
  reserveOutput(size) {
    const { heap, cells } = this;
    const [old, used] = [this.output, this.outputSize()];
    const room = 2 * used + size;
    this.output = heap.allocate(room + PADDING);
    heap.bytes.copyWithin(this.output, old, old + used);
    heap.free(old);
    for (const cell of [cells.out, cells.finishedOut, cells.outEnough]) {
      heap.setWord(cell, heap.word(cell) - old + this.output);
    }
    heap.setWord(cells.outRoom, this.output + room);
  }

  outputSize() {
    return this.heap.word(this.cells.out) - this.output;
  }

  /**
   * Drops the first bytes of the output.
   * @param {number} size
   */
  dropOutput(size) {
    const left = this.outputSize() - size;
    if (left > 0) this.heap.bytes.copyWithin(this.output, this.output + size, this.output + size + left);
    this.heap.setWord(this.cells.out, this.output + left);
  }

  /**
   * @param {number} source The input's descriptor.
   * @param {number} length
   * @param {Uint8Array} elements
   */
  setInput(source, length, elements) {
    const { heap } = this;
    const at = this.description.array;
    heap.free(heap.word(source + at.data));
    heap.setWord(source + at.data, 0);
    const data = heap.allocate(elements.length);
    heap.bytes.set(elements, data);
    heap.setWord(source + at.data, data);
    heap.setWord(source + at.length, length);
    heap.setWord(source + at.size, elements.length);
    heap.setWord(source + at.source, source);
  }

  /** Drops the running microtask, its output and the saved set-up. */
  abandon() {
    this.frames = [];
    this.frameBytes = 0;
    this.setupSteps = undefined;
    this.dropOutput(this.outputSize());
    this.close(this.description.arrays);
  }

  /** @param {Frame} frame */
  push(frame) {
    this.frames.push(frame);
    this.frameBytes += this.description.functions[frame.index].frameBytes;
  }

  pop() {
    const frame = /** @type {Frame} */ (this.frames.pop());
    this.frameBytes -= this.description.functions[frame.index].frameBytes;
    return frame;
  }

  /**
   * Calls into the code, takes the frames that it saves, and gives the status.
   * @param {Entry} entry
   * @param {number} fuel
   * @param {number} index The function whose frame it starts with.
   */
  call(entry, fuel, index) {
    const { heap, cells, description } = this;
    const callsLeft = description.maxDepth - this.frames.length;
    const room = Math.min(description.nativeFrameBytes, callsLeft * this.smallestFrame);
    heap.setWord(cells.callCeiling, description.functions[index].frameBytes + room);
    heap.setNumber(cells.memoryRoom, this.memoryLimit - this.frameBytes);
    heap.setNumber(cells.excess, 0);
    heap.setWord(cells.status, Status.returned);
    heap.setWord(cells.unwound, description.unwound);
    const left = entry(fuel);
    this.fuel = left < 0 ? heap.word(cells.fuel) : left;
    this.steps = fuel - this.fuel + heap.number(cells.excess);
    const saved = [];
    for (let at = description.unwound; at < heap.word(cells.unwound); ) {
      const frame = this.frameAt(heap.view, at);
      saved.push(frame);
      at += frame.record.length;
    }
    for (const frame of saved.reverse()) this.push(frame);
    const status = heap.word(cells.status);
    return status === Status.ceiling ? this.checkCall() : status;
  }

  /**
   * @param {DataView} view
   * @param {number} at
   * @returns {Frame}
   */
  frameAt(view, at) {
    const { frame, functions } = this.description;
    const [index, pc] = [view.getUint32(at + frame.function, true), view.getUint32(at + frame.pc, true)];
    return {
      index,
      pc,
      record: new Uint8Array(view.buffer, view.byteOffset + at, functions[index].recordSize).slice(),
    };
  }

  /** The innermost frame is new, and has passed the ceiling. If it is past a limit too, its call traps. */
  checkCall() {
    const over = this.frameBytes + this.heap.number(this.cells.arrayBytes) - this.memoryLimit;
    const isTooDeep = this.frames.length > this.description.maxDepth + 1;
    if (!isTooDeep && over <= 0) return Status.ceiling;
    if (this.frames.length > 1) this.pop();
    this.heap.view.setBigInt64(this.cells.detail, BigInt(over), true);
    return isTooDeep ? Status.callDepth : Status.memoryLimit;
  }

  /**
   * Has the innermost frame go on alone. If it returns, its caller is ready to go on with its results.
   * @param {number} fuel
   */
  resume(fuel) {
    const { heap, description } = this;
    const { index, pc, record } = this.pop();
    heap.bytes.set(record, description.resumedFrame);
    heap.setWord(description.resumedFrame + description.frame.pc, pc);
    heap.setWord(this.cells.frame, description.resumedFrame);
    const status = this.call(this.resumes[index], fuel, index);
    const caller = this.frames.at(-1);
    if (status === Status.returned && caller) {
      description.functions[caller.index].results[caller.pc].forEach((offset, number) => {
        caller.record.set(heap.slice(description.transfer + 8 * number, 8), offset);
      });
      caller.pc += 1;
    }
    return status;
  }

  /**
   * The top level stands at the end of its set-up, which has taken so many steps if all were taken here.
   * @param {number | undefined} steps
   */
  passSetupEnd(steps) {
    const { heap, description } = this;
    heap.setWord(this.cells.halt, 0);
    this.setupSteps = undefined;
    if (steps === undefined) return;
    heap.bytes.set(this.frames[0].record, description.savedFrame);
    heap.bytes.set(heap.slice(description.globals, description.globalBytes), description.savedGlobals);
    // The copies do not count towards the limit, and there may be no room for them.
    const counted = heap.number(this.cells.arrayBytes);
    try {
      for (const [array, copy] of description.savedArrays) this.assign(copy, array);
      this.setupSteps = steps;
    } catch (error) {
      if (!(error instanceof OutOfMemory)) throw error;
    }
    heap.setNumber(this.cells.arrayBytes, counted);
  }

  /**
   * Writes the state of the microtask, as `src/state.rs` reads it.
   * @param {Writer} writer
   */
  save(writer) {
    const { heap, description } = this;
    const at = description.array;
    writer.word(this.frames.length);
    for (const { record } of this.frames) writer.put(record);
    writer.put(heap.slice(description.globals, description.globalBytes));
    for (let array = description.arrays; array < heap.word(this.cells.arrayTop); array += at.bytes) {
      writer.word(heap.word(array + at.source));
      if (heap.word(array + at.source) === 0) {
        writer.word(heap.word(array + at.length));
        writer.sized(heap.slice(heap.word(array + at.data), heap.word(array + at.size)));
      }
    }
  }

  /**
   * Takes on such a state, after `abandon`.
   * @param {Reader} reader
   */
  load(reader) {
    const { heap, cells, description } = this;
    const at = description.array;
    for (let count = reader.word(); count > 0; count--) {
      const frame = this.frameAt(reader.view, reader.at);
      reader.skip(frame.record.length);
      this.push(frame);
    }
    heap.bytes.set(reader.take(description.globalBytes), description.globals);
    heap.setWord(cells.halt, 0);
    if (reader.byte() === 0) throw new OutOfMemory();
    for (let count = reader.word(), array = description.arrays; count > 0; count--, array += at.bytes) {
      heap.setWord(cells.arrayTop, array + at.bytes);
      const source = reader.word();
      if (source !== 0) {
        this.assign(array, source);
        continue;
      }
      const [length, size] = [reader.word(), reader.word()];
      if (size > heap.word(array + at.capacity)) this.grow(array, size);
      const data = heap.word(array + at.buffer);
      heap.bytes.fill(0, data, data + size);
      for (let stretches = reader.word(); stretches > 0; stretches--) {
        const offset = reader.word();
        heap.bytes.set(reader.sized(), data + offset);
      }
      heap.setWord(array + at.data, data);
      heap.setWord(array + at.length, length);
      heap.setWord(array + at.size, size);
      heap.setNumber(cells.arrayBytes, heap.number(cells.arrayBytes) + size);
    }
  }
}
