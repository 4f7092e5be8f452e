// A Web Worker: it gives the engine one request after another, and posts the replies.

import { Engine } from "./engine/engine.js";

const engine = new Engine(Number(new URLSearchParams(location.search).get("memory")));
let queue = Promise.resolve();

addEventListener("message", (/** @type {MessageEvent<Uint8Array>} */ { data }) => {
  queue = queue.then(async () => {
    const reply = await engine.handle(data);
    if (reply !== undefined) postMessage(reply, { transfer: [reply.buffer] });
  });
});
