// The tab's Web Workers. Each is started when its first request comes.

/** The first byte of a request that loads a program. */
const LOAD = 0;

export class Workers {
  /**
   * @param {number} memory The bytes that each may take.
   * @param {(worker: number, reply: Uint8Array) => void} onReply
   * @param {() => void} onFailure
   */
  constructor(memory, onReply, onFailure) {
    this.memory = memory;
    this.onReply = onReply;
    this.onFailure = onFailure;
    /** @type {Map<number, Worker>} */
    this.running = new Map();
    /** @type {Uint8Array[]} What one that starts late must be given: the program, the first round and the latest. */
    this.history = [];
  }

  /** @param {Uint8Array} request */
  broadcast(request) {
    this.history = request[0] === LOAD ? [request] : [...this.history.slice(0, 2), request];
    for (const worker of this.running.values()) worker.postMessage(request);
  }

  /**
   * @param {number} number
   * @param {Uint8Array} request
   */
  send(number, request) {
    this.start(number).postMessage(request, [request.buffer]);
  }

  /** @param {number} number */
  start(number) {
    let worker = this.running.get(number);
    if (worker === undefined) {
      worker = new Worker(`worker.js?memory=${this.memory}`, { type: "module" });
      worker.onmessage = ({ data }) => this.onReply(number, data);
      worker.onerror = worker.onmessageerror = this.onFailure;
      for (const request of this.history) worker.postMessage(request);
      this.running.set(number, worker);
    }
    return worker;
  }

  /** Gives all their memory back. */
  stop() {
    for (const worker of this.running.values()) worker.terminate();
    this.running.clear();
    this.history = [];
  }
}
