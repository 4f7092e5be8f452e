// The WebAssembly engine's driver: it answers the requests of `src/machine.rs`. It needs nothing of a browser or of Node.

import { Machine, Status } from "./machine.js";
import { Summary } from "./summary.js";
import { Tuner } from "./tuner.js";
import { OutOfMemory, Reader, Writer } from "./wire.js";

const [LOAD, ROUND, RUN] = [0, 1, 2];
const [DONE, OUT_OF_MEMORY, FAILED] = [0, 1, 2];
const [FRESH, RESUME] = [0, 2];
const [END, FINISHED, SUMMARISED] = [0, 1, 2];
const End = Object.freeze({ idle: 0, paused: 1, trapped: 2, outOfMemory: 3 });

/** The code returns after so many steps. Only a new call gets the optimised code that has been compiled meanwhile. */
const CHUNK_STEPS = 1 << 20;

/** A gang gives up after so many steps, as it cannot pause. */
const GANG_STEPS = 1 << 25;

/** A batch's records are taken when there are so many bytes, while they are still in the processor's cache. */
const BATCH_BYTES = 32 << 10;

/** This is room enough for the head of an event, and for the end of the reply. */
const EVENT_HEAD_BYTES = 64;

/** A slice ends once its reply has this many bytes. */
const REPLY_BYTES = 512 << 10;

export class Engine {
  /**
   * @param {number} maxBytes The memory that it may take.
   * @param {{alwaysUsesLanes?: boolean}} options Tests use lanes also where they do not gain.
   */
  constructor(maxBytes, { alwaysUsesLanes = false } = {}) {
    this.maxBytes = maxBytes;
    this.alwaysUsesLanes = alwaysUsesLanes;
    this.tuner = new Tuner();
    /** @type {Machine | undefined} */
    this.machine = undefined;
    /** @type {Summary | undefined} */
    this.summary = undefined;
    this.stepLimit = 0;
    /** The parameters that the set-up reads, as they were in the last series. */
    this.setupParameters = "";
    /** @type {number | undefined} The steps of the running microtask in earlier slices, if it has begun here. */
    this.earlierSteps = undefined;
    /** @type {unknown} Why the program or a round could not be loaded. */
    this.failure = undefined;
    /** Since the program was loaded. */
    this.endedInLanes = 0;
  }

  /**
   * Gives the reply, if the request has one. It must not be called again before that.
   * @param {Uint8Array} request
   */
  async handle(request) {
    const reader = new Reader(request);
    const kind = reader.byte();
    try {
      if (kind === LOAD) {
        [this.machine, this.failure, this.tuner, this.endedInLanes] = [undefined, undefined, new Tuner(), 0];
        const description = reader.json();
        this.machine = new Machine(description, await WebAssembly.compile(reader.sized().slice()), this.maxBytes);
        return undefined;
      }
      if (this.machine === undefined || this.failure !== undefined) throw this.failure;
      if (kind === ROUND) return this.startRound(this.machine, reader);
      const writer = new Writer().byte(DONE);
      if (kind === RUN) new Slice(this, this.machine, reader, writer).run();
      else this.machine.save(writer);
      return writer.finish();
    } catch (error) {
      if (kind === LOAD || kind === ROUND) {
        this.failure = error;
        return undefined;
      }
      if (isOutOfMemory(error)) return new Uint8Array([OUT_OF_MEMORY]);
      return new Writer()
        .byte(FAILED)
        .sized(new TextEncoder().encode(String(error)))
        .finish();
    }
  }

  /**
   * @param {Machine} machine
   * @param {Reader} reader
   */
  startRound(machine, reader) {
    const { memoryLimit, stepLimit, row, plan } = reader.json();
    machine.abandon();
    machine.memoryLimit = memoryLimit;
    machine.heap.setWord(machine.cells.row, row);
    this.stepLimit = stepLimit;
    this.summary = plan === null ? undefined : new Summary(plan);
    for (let count = reader.word(); count > 0; count--) machine.setInput(reader.word(), reader.word(), reader.sized());
    return undefined;
  }
}

/**
 * A browser that cannot make a buffer or a memory throws a `RangeError`.
 * @param {unknown} error
 */
function isOutOfMemory(error) {
  return error instanceof OutOfMemory || error instanceof RangeError;
}

/** The work on one request. */
class Slice {
  /**
   * @param {Engine} engine
   * @param {Machine} machine
   * @param {Reader} reader
   * @param {Writer} writer
   */
  constructor(engine, machine, reader, writer) {
    this.engine = engine;
    this.machine = machine;
    this.reader = reader;
    this.writer = writer;
    this.now = performance.now();
    this.started = this.now;
    this.deadline = this.now + reader.number();
    this.summary = reader.byte() === 1 ? engine.summary : undefined;
    /** Whether set-ups that are not run take fuel all the same, so that it stops where every engine does. */
    this.isExact = reader.byte() === 1;
    this.allowance = reader.number();
    this.strideEnd = reader.number();
    this.stride = reader.number();
    this.strideOutput = reader.number();
    this.hasEndedStride = false;
    /** The steps of the whole slice. */
    this.steps = 0;
    /** Those of the running microtask in this slice, and how many it may take. */
    this.ownSteps = 0;
    this.stepsLeft = 0;
    /** Whether the running microtask has begun before this slice. */
    this.isContinued = false;
    this.seriesLeft = 0;
    this.table = 0;
    /** The microtasks and the steps that the summary stands for. */
    this.summarised = 0;
    this.summarisedSteps = 0;
    /** The bytes of records in the reply. */
    this.outputBytes = 0;
    this.hasPartialRow = false;
    /** Whether the next microtasks are those of a gang that has given up. */
    this.hasGivenUp = false;
  }

  run() {
    const { machine, writer } = this;
    /** @type {number} */
    let end = End.outOfMemory;
    let status = 0;
    try {
      this.start();
      status = this.work();
      end = status > Status.partialRow ? End.trapped : machine.frames.length > 0 ? End.paused : End.idle;
    } catch (error) {
      if (!isOutOfMemory(error)) throw error;
      machine.abandon();
    }
    machine.heap.free(this.table);
    this.writeSummary();
    writer
      .byte(END)
      .number(Math.round(1000 * (this.now - this.started)))
      .byte(end)
      .number(this.ownSteps);
    writer.number(this.hasEndedStride ? 0 : Math.max(this.strideEnd - this.steps, 0));
    writer.sized(machine.heap.slice(machine.output, machine.outputSize()));
    machine.dropOutput(machine.outputSize());
    if (this.engine.earlierSteps !== undefined) this.engine.earlierSteps += this.ownSteps;
    if (end === End.paused) writer.number(machine.heap.number(machine.cells.arrayBytes));
    if (end === End.trapped) {
      writer.byte(status).put(machine.heap.slice(machine.cells.detail, 8));
      writer.word(machine.heap.word(machine.cells.lengthDetail)).word(machine.frames.length);
      for (const { index, pc } of machine.frames.reverse()) writer.word(index).word(pc);
      machine.abandon();
    }
  }

  start() {
    const { machine, reader } = this;
    const start = reader.byte();
    if (start === RESUME || (start === FRESH && machine.frames.length > 0)) machine.abandon();
    if (start === RESUME) {
      this.engine.earlierSteps = undefined;
      machine.heap.bytes.set(reader.take(machine.description.parameterBytes), machine.description.parameters);
      machine.heap.setNumber(machine.cells.outputLeft, reader.number());
      machine.load(reader);
    }
    this.isContinued = start !== FRESH;
    this.stepsLeft = reader.number();
    this.seriesLeft = reader.word();
    machine.heap.setWord(machine.cells.left, 0);
  }

  /** Runs until the slice is over, and gives the last status. */
  work() {
    const { machine } = this;
    for (;;) {
      const isRunning = machine.frames.length > 0;
      if (!isRunning && machine.heap.word(machine.cells.left) === 0 && !this.startSeries()) return Status.returned;
      const stepsBefore = this.steps;
      const status = isRunning ? this.goOn() : this.runGangs() ? Status.returned : this.runBatch();
      const now = performance.now();
      this.engine.tuner.note(now - this.now, this.steps - stepsBefore);
      this.now = now;
      if (status === Status.safepoint && this.ownSteps > this.stepsLeft) {
        machine.frames[machine.frames.length - 1].pc -= 1;
        return Status.stepLimit;
      }
      if (status > Status.partialRow || this.hasPartialRow) return status;
      if (status === Status.setupEnd) {
        const { earlierSteps } = this.engine;
        machine.passSetupEnd(earlierSteps === undefined ? undefined : earlierSteps + this.ownSteps);
      }
      if ((status === Status.safepoint || machine.frames.length === 0) && this.isOver()) return status;
    }
  }

  /** It stands where it can end. */
  isOver() {
    const outputBytes = this.outputBytes + this.machine.outputSize();
    if (this.steps >= this.strideEnd) {
      this.hasEndedStride = true;
      if (outputBytes >= this.strideOutput || this.isSpent()) return true;
      [this.hasEndedStride, this.strideEnd] = [false, this.steps + this.stride];
    }
    return this.isSpent();
  }

  isSpent() {
    const hasNothingLeft = this.machine.frames.length === 0 && this.machine.heap.word(this.machine.cells.left) === 0;
    return (
      (hasNothingLeft && this.seriesLeft === 0) ||
      this.steps >= this.allowance ||
      this.writer.size + this.machine.outputSize() >= REPLY_BYTES ||
      this.now >= this.deadline
    );
  }

  /** The steps after which a safepoint must stop the code, as far as the slice goes. */
  room() {
    return Math.min(this.allowance, this.strideEnd) - this.steps - 1;
  }

  /** Readies the next series, if there is one. */
  startSeries() {
    const { machine, reader } = this;
    const { heap, cells, description } = machine;
    if (this.seriesLeft-- === 0) return false;
    this.writeSummary();
    const [count, listed] = [reader.word(), reader.word()];
    const first = reader.take(description.parameterBytes);
    heap.bytes.set(first, description.parameters);
    heap.bytes.set(first, description.nextParameters);
    heap.bytes.set(reader.take(description.parameterBytes), description.parameterSteps);
    heap.free(this.table);
    this.table = 0;
    this.table = heap.allocate(listed * description.parameterBytes);
    heap.bytes.set(reader.take(listed * description.parameterBytes), this.table);
    heap.setWord(cells.left, count);
    heap.setWord(cells.listed, listed);
    heap.setWord(cells.table, this.table);
    const setupParameters = description.setupParameters.map((at) => first.subarray(8 * at, 8 * at + 8)).join();
    if (setupParameters !== this.engine.setupParameters) machine.setupSteps = undefined;
    this.engine.setupParameters = setupParameters;
    return true;
  }

  goOn() {
    const { machine } = this;
    const status = machine.resume(Math.max(Math.min(CHUNK_STEPS, this.room(), this.stepsLeft - this.ownSteps), 0));
    this.steps += machine.steps;
    this.ownSteps += machine.steps;
    if (machine.frames.length === 0) {
      this.finish(1, this.ownSteps, machine.outputSize(), !this.isContinued);
      [this.ownSteps, this.isContinued] = [0, false];
    }
    return status;
  }

  /**
   * Readies the code to start microtasks. It gives their fuel, and the steps of a set-up that take none of that.
   * @param {number} wanted The fuel, beside that of one set-up, unless a limit comes first.
   */
  prepare(wanted) {
    const { machine } = this;
    const { heap, cells } = machine;
    const most = Math.min(this.room(), this.engine.stepLimit);
    if (machine.setupSteps !== undefined && machine.setupSteps > most) machine.setupSteps = undefined;
    const setupSteps = machine.setupSteps ?? 0;
    const [setupFuel, unfuelled] = this.isExact && setupSteps < 2 ** 28 ? [setupSteps, 0] : [0, setupSteps];
    heap.setWord(cells.hasSetup, machine.setupSteps === undefined ? 0 : 1);
    heap.setWord(cells.setupFuel, setupFuel);
    heap.setWord(cells.outEnough, machine.output + BATCH_BYTES);
    return [Math.min(wanted + setupFuel, most - unfuelled, unfuelled > 0 && this.isExact ? 0 : Infinity), unfuelled];
  }

  /** Tells whether any microtask has ended in lanes. */
  runGangs() {
    const { machine, engine } = this;
    const { heap, cells, gangs } = machine;
    if (gangs === undefined || !(engine.tuner.usesLanes || engine.alwaysUsesLanes)) return false;
    if (this.hasGivenUp) {
      this.hasGivenUp = false;
      return false;
    }
    const [fuel, unfuelled] = this.prepare(GANG_STEPS);
    if (machine.description.hasSetup && machine.setupSteps === undefined) return false;
    const before = heap.word(cells.left);
    heap.setWord(cells.startFuel, Math.max(fuel - CHUNK_STEPS, 0));
    const status = machine.call(gangs, fuel, 0);
    const count = before - heap.word(cells.left);
    if (count === 0) return false;
    const steps = machine.steps + count * unfuelled;
    this.hasGivenUp = status !== Status.returned;
    this.steps += steps;
    engine.endedInLanes += count;
    this.finish(count, steps, machine.outputSize(), true);
    return true;
  }

  runBatch() {
    const { machine, engine } = this;
    const { heap, cells } = machine;
    const [fuel, unfuelled] = this.prepare(CHUNK_STEPS);
    const before = heap.word(cells.left);
    /** Takes the microtasks before the last that has begun. */
    const finishEarlier = () => {
      const count = before - heap.word(cells.left) - 1;
      const steps = fuel - heap.word(cells.startFuel) + count * unfuelled;
      if (count > 0) this.finish(count, steps, heap.word(cells.finishedOut) - machine.output, true);
      return steps;
    };
    let status = 0;
    try {
      status = machine.call(machine.batch, fuel, 0);
    } catch (error) {
      finishEarlier();
      throw error;
    }
    const count = before - heap.word(cells.left);
    const steps = machine.steps + count * unfuelled;
    this.steps += steps;
    if (machine.frames.length === 0) {
      this.hasPartialRow = status === Status.partialRow;
      this.finish(count, steps, machine.outputSize(), !this.hasPartialRow);
    } else {
      this.ownSteps = steps - finishEarlier();
      [this.stepsLeft, engine.earlierSteps] = [engine.stepLimit, 0];
    }
    return status;
  }

  /**
   * Takes microtasks that have finished, whose records are the first bytes of the output.
   * @param {number} count
   * @param {number} steps
   * @param {number} size
   * @param {boolean} isWhole Whether these are all their records.
   */
  finish(count, steps, size, isWhole) {
    const { machine, writer, summary } = this;
    const [view, start] = [machine.heap.view, machine.output];
    if (summary !== undefined && !summary.hasRoomFor(size)) this.writeSummary();
    if (summary?.hasRoomFor(size) && isWhole && summary.accepts(view, start, start + size)) {
      summary.add(view, start, start + size);
      this.summarised += count;
      this.summarisedSteps += steps;
      if (summary.isFull()) this.writeSummary();
    } else {
      this.writeSummary();
      // An event that does not fit must not be begun.
      writer.reserve(size + EVENT_HEAD_BYTES);
      writer.byte(FINISHED).word(count).number(steps).sized(machine.heap.slice(start, size));
      this.outputBytes += size;
    }
    machine.dropOutput(size);
  }

  writeSummary() {
    if (this.summarised === 0) return;
    this.summary?.take(this.writer.byte(SUMMARISED).word(this.summarised).number(this.summarisedSteps));
    [this.summarised, this.summarisedSteps] = [0, 0];
  }
}
