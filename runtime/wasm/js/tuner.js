// Finds out whether lanes gain, by trying the other code now and then. That can change, as a browser optimises code only
// once it has run for a while, and a job's microtasks differ.

/** In milliseconds. Some browsers' clocks tick only once in each. */
const TRIAL_TIME = 5;
const FIRST_PERIOD = 10;

/** The time between two trials grows to this many times the last one's. */
const MAX_PERIOD_FACTOR = 60;

export class Tuner {
  constructor() {
    this.usesLanes = false;
    this.period = FIRST_PERIOD;
    /** @type {number | undefined} During a trial, the steps in a millisecond of the other code. */
    this.toBeat = undefined;
    /** Since the code or the period has last changed. */
    this.time = 0;
    this.steps = 0;
  }

  /**
   * Takes note of work, with all that was tried for it in vain.
   * @param {number} time
   * @param {number} steps
   */
  note(time, steps) {
    this.time += time;
    this.steps += steps;
    if (this.time < (this.toBeat === undefined ? this.period : TRIAL_TIME)) return;
    const speed = this.steps / this.time;
    if (this.toBeat === undefined) {
      [this.toBeat, this.usesLanes] = [speed, !this.usesLanes];
    } else if (speed > this.toBeat) {
      [this.toBeat, this.period] = [undefined, FIRST_PERIOD];
    } else {
      [this.toBeat, this.usesLanes] = [undefined, !this.usesLanes];
      this.period = Math.min(Math.max(2 * this.period, 2 * this.time), MAX_PERIOD_FACTOR * this.time);
    }
    [this.time, this.steps] = [0, 0];
  }
}
