// Gives the engine the requests on standard input, and writes its replies. Each follows its length.

import { readSync, writeSync } from "node:fs";
import { Engine } from "./engine.js";

/** @param {number} size */
function read(size) {
  const bytes = Buffer.alloc(size);
  for (let at = 0; at < size; ) {
    const count = readSync(0, bytes, at, size - at, null);
    if (count === 0) process.exit(0);
    at += count;
  }
  return new Uint8Array(bytes.buffer, bytes.byteOffset, size);
}

/** @param {Uint8Array} bytes */
function write(bytes) {
  for (let at = 0; at < bytes.length; ) at += writeSync(1, bytes, at);
}

const engine = new Engine(1 << 30, { alwaysUsesLanes: true });
for (;;) {
  const size = Buffer.from(read(4)).readUInt32LE();
  const request = read(size);
  // An empty request asks how many microtasks have ended in lanes.
  const reply =
    size === 0 ? new Uint8Array(new Uint32Array([engine.endedInLanes]).buffer) : await engine.handle(request);
  if (reply !== undefined) {
    write(new Uint8Array(new Uint32Array([reply.length]).buffer));
    write(reply);
  }
}
