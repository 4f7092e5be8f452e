// The page's WebSocket, which it opens again whenever it is lost. `src/gateway/socket.rs` is the other end.

import { Workers } from "./workers.js";

const CHUNK_BYTES = 64 << 10;
const ALL_WORKERS = 255;

/** In milliseconds. The other end speaks twice a second. */
const SILENCE_TIMEOUT = 10_000;
const FIRST_RETRY = 250;
const LONGEST_RETRY = 4000;

/**
 * What the other end says of the work. `src/gateway/page.rs` writes it.
 * @typedef {object} News
 * @property {"stopped" | "checking" | "waiting" | "working" | "unfit" | "ended"} stage
 * @property {string | null} problem
 * @property {string | null} program
 * @property {number} jobs
 * @property {number | null} progress
 * @property {number | null} share
 * @property {number} busy
 * @property {number} steps
 * @property {number} seconds
 */

export class Connection {
  /**
   * @param {number} memory The bytes that each worker may take.
   * @param {() => void} onChange
   */
  constructor(memory, onChange) {
    this.memory = memory;
    this.onChange = onChange;
    /** @type {"connecting" | "open" | "lost" | "unreachable" | "refused" | "ended"} */
    this.state = "connecting";
    /** @type {News | undefined} */
    this.news = undefined;
    this.cores = 0;
    this.workers = new Workers(memory, this.reply.bind(this), this.lose.bind(this));
    /** @type {WebSocket | undefined} */
    this.socket = undefined;
    /** @type {Uint8Array[]} The start of the request that is coming. */
    this.chunks = [];
    this.retryAfter = FIRST_RETRY;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    this.timer = undefined;
    this.open();
  }

  /** @param {number} cores */
  offer(cores) {
    this.cores = cores;
    if (this.socket?.readyState !== WebSocket.OPEN) return;
    this.socket.send(JSON.stringify({ cores, memory: this.memory }));
    // It loads its scripts while the first request is on its way.
    if (cores > 0) this.workers.start(0);
  }

  open() {
    this.socket = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws"));
    this.socket.binaryType = "arraybuffer";
    this.socket.onopen = () => this.offer(this.cores);
    this.socket.onmessage = ({ data }) => this.receive(data);
    this.socket.onclose = () => this.lose();
    this.after(SILENCE_TIMEOUT, () => this.lose());
  }

  /**
   * @param {number} time
   * @param {() => void} action
   */
  after(time, action) {
    clearTimeout(this.timer);
    this.timer = setTimeout(action, time);
  }

  close() {
    clearTimeout(this.timer);
    if (this.socket !== undefined) this.socket.onopen = this.socket.onmessage = this.socket.onclose = null;
    this.socket?.close();
    [this.socket, this.chunks] = [undefined, []];
    this.workers.stop();
  }

  /** The work goes on elsewhere, and this tab joins anew. */
  async lose() {
    if (this.socket === undefined) return;
    this.close();
    this.state = this.retryAfter < LONGEST_RETRY ? "lost" : "unreachable";
    this.onChange();
    // A WebSocket does not tell why it was refused.
    const signal = AbortSignal.timeout(LONGEST_RETRY);
    const answer = await fetch(".", { method: "HEAD", signal }).catch(() => undefined);
    if (answer?.status === 401) {
      this.state = "refused";
      return this.onChange();
    }
    this.after(this.retryAfter, () => this.open());
    this.retryAfter = Math.min(2 * this.retryAfter, LONGEST_RETRY);
  }

  /** @param {string | ArrayBuffer} data */
  receive(data) {
    this.socket?.send("");
    this.after(SILENCE_TIMEOUT, () => this.lose());
    if (typeof data === "string") return this.hear(JSON.parse(data));
    const bytes = new Uint8Array(data);
    const [worker, isLast] = bytes;
    this.chunks.push(bytes.subarray(2));
    if (!isLast) return;
    const request = joined(this.chunks.splice(0));
    if (worker === ALL_WORKERS) this.workers.broadcast(request);
    else this.workers.send(worker, request);
  }

  /** @param {News} news */
  hear(news) {
    if (news.stage === "ended") {
      this.close();
      [this.state, this.news] = ["ended", news];
    } else {
      if (news.stage === "stopped" && this.cores === 0) this.workers.stop();
      // A tab that is lost again at once keeps backing off.
      if (news.seconds > 2) this.retryAfter = FIRST_RETRY;
      [this.state, this.news] = ["open", news];
    }
    this.onChange();
  }

  /**
   * @param {number} worker
   * @param {Uint8Array} reply
   */
  reply(worker, reply) {
    for (let start = 0; start < reply.length; start += CHUNK_BYTES) {
      const isLast = start + CHUNK_BYTES >= reply.length;
      this.socket?.send(joined([Uint8Array.of(worker, Number(isLast)), reply.subarray(start, start + CHUNK_BYTES)]));
    }
  }
}

/** @param {Uint8Array[]} parts */
function joined(parts) {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let start = 0;
  for (const part of parts) {
    whole.set(part, start);
    start += part.length;
  }
  return whole;
}
