// What a gateway serves and refuses, to clients that are no browsers.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { test } from "node:test";
import WebSocket from "ws";
import { FOLDER, file, invite, Process, run, startGateway, until } from "./support.js";

/** Unlike `fetch`, it sends any header. */
async function ask(url, { body, ...options } = {}) {
  const [response] = await once((url.startsWith("https") ? https : http).request(url, options).end(body), "response");
  return { status: response.statusCode, text: (await response.toArray()).join("") };
}

function invoker({ origin, token }) {
  return async (method, path, request, options = {}) => {
    const body = typeof request === "object" ? JSON.stringify(request) : request;
    const { status, text } = await ask(origin + path, {
      method,
      body,
      headers: { Authorization: `Bearer ${token}` },
      ...options,
    });
    return { status, ...JSON.parse(text) };
  };
}

test("nothing is served without its own token, by another name or to another site", async (context) => {
  const { link, view, token, origin } = await startGateway(context, "--host Lab.example");
  assert.match(link, /^http:\/\/lab.example:\d+\/[0-9a-f]{32}\/$/);
  const here = origin.replace("lab.example", "127.0.0.1");
  const [help, fleet] = [link, view].map((url) => new URL(url).pathname);
  const bearer = (token) => ({ method: "POST", headers: { Authorization: `Bearer ${token}` } });
  for (const [path, options, expected] of [
    ["/", {}, 401],
    ["/help.js", {}, 401],
    ["/socket", {}, 401],
    [`${help.slice(0, -2)}/`, {}, 401],
    [`/${token}/`, {}, 401],
    ["/invoke", { method: "POST" }, 401],
    ["/invoke/a", {}, 401],
    ["/invoke", bearer(help.slice(1, -1)), 401],
    ["/invoke", bearer(fleet.slice(1, -1)), 401],
    [`${help}status`, {}, 404],
    [`${fleet}socket`, {}, 404],
    [help, { headers: { Host: "other.example" } }, 403],
    [help, { headers: { Origin: "http://other.example" } }, 403],
    [help, { headers: { Origin: "null" } }, 403],
    [help, { method: "POST" }, 405],
    [help.slice(0, -1), {}, 307],
    [help, { headers: { Host: "LAB.example:80", Origin: "https://lab.example:80" } }, 200],
    [`${fleet}status`, {}, 200],
  ]) {
    assert.equal((await ask(here + path, options)).status, expected, `${path} ${JSON.stringify(options)}`);
  }
});

test("its own cores answer requests, with a status for each way to fail", async (context) => {
  const invoke = invoker(await startGateway(context));
  const doubled = await invoke("POST", "/invoke", { source: ">>int n;\n<<2 * n;", inputs: { n: 21 } });
  assert.deepEqual([doubled.status, doubled.output], [200, [42]]);
  for (const [request, status, exitStatus] of [
    [{ source: "<<one;" }, 400, 1],
    ["{", 400, 2],
    [{ source: "assert(false);" }, 422, 3],
    [{ source: "while (true) {}", timeout: "100ms" }, 503, 4],
    [" ".repeat((1 << 20) + 1), 413, 2],
  ]) {
    const reply = await invoke("POST", "/invoke", request);
    assert.deepEqual([reply.status, reply.error.status], [status, exitStatus], reply.error.message);
  }
  assert.equal((await invoke("GET", "/invoke")).status, 405);
});

test("a client that has lost its connection fetches the reply by its id", async (context) => {
  const invoke = invoker(await startGateway(context));
  const request = {
    source: "int x := random(int);\nfor (int i := 0; i < 1000000000; i++) { x := x * 31 + i; }\n<<x;",
    timeout: "2m",
  };
  assert.equal((await invoke("GET", "/invoke/sensor-7")).status, 404);
  const lost = new AbortController();
  const first = invoke("POST", "/invoke/sensor-7", request, { signal: lost.signal }).catch(() => "lost");
  await until("it runs", async () => (await invoke("GET", "/invoke/sensor-7")).status === 202);
  lost.abort();
  assert.equal(await first, "lost");
  assert.equal((await invoke("POST", "/invoke/sensor-7", { source: "<<1;" })).status, 409);
  await until("it ends", async () => (await invoke("GET", "/invoke/sensor-7")).status === 200);
  const kept = await invoke("GET", "/invoke/sensor-7");
  assert.equal(`${kept.output}\n`, await new Process(`run ${file("same.cmm", request.source)}`).output());
  assert.deepEqual(await invoke("POST", "/invoke/sensor-7", request), kept);
});

test("tokens in a file outlast a restart, and HTTPS takes the user's certificate", async (context) => {
  const made =
    "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=lab -addext subjectAltName=IP:127.0.0.1";
  await new Process(made, { program: "openssl" }).output();
  const first = await startGateway(context, "--tokens kept.tokens");
  assert.equal((await first.gateway.stop()).status, 0);
  assert.equal(statSync(join(FOLDER, "kept.tokens")).mode & 0o777, 0o600);
  const second = await startGateway(context, "--tokens kept.tokens --tls-cert cert.pem --tls-key key.pem");
  assert.deepEqual([second.token, new URL(second.link).pathname], [first.token, new URL(first.link).pathname]);
  assert.match((await ask(second.link, { ca: readFileSync(join(FOLDER, "cert.pem")) })).text, /Start helping/);
  const swapped = await run("gateway --tls-cert key.pem --tls-key cert.pem");
  assert.deepEqual([swapped.status, swapped.err], [2, "error: key.pem: it has no certificate in PEM form\n"]);
});

test("a tab that breaks the rules is dropped at once, and the job goes on", async (context) => {
  const { job, link } = await invite(`run ${file("one.cmm", "<<1;")} --no-local`);
  context.after(() => job.stop("SIGKILL"));
  const url = `${link.replace("http", "ws")}socket`;
  const offences = {
    "a reply that nobody has asked for": (socket) => socket.send(Uint8Array.of(0, 1, 0)),
    "a large message": (socket) => socket.send(new Uint8Array(1 << 20)),
    "a flood": (socket) => Array.from({ length: 1000 }, () => socket.send('{"cores": 0, "memory": 0}')),
    "no JSON": (socket) => socket.send("<script>"),
    "an endless reply": async (socket) => {
      socket.send('{"cores": 1, "memory": 1000000000}');
      for (let requests = 0; requests < 3; ) requests += (await once(socket, "message"))[1] ? 1 : 0;
      for (let count = 0; count < 1100; count++) socket.send(new Uint8Array((64 << 10) + 2));
    },
  };
  for (const [offence, commit] of Object.entries(offences)) {
    // It answers all, so that it is not dropped for its silence.
    const socket = new WebSocket(url, { allowSynchronousEvents: false }).on("error", () => {});
    socket.on("message", () => socket.send(""));
    await once(socket, "open");
    await commit(socket);
    await until(`${offence} ends the connection`, () => socket.readyState === WebSocket.CLOSED);
  }
  await assert.rejects(once(new WebSocket(url, { origin: "http://other.example" }), "open"), /403/);
  assert.equal((await ask(link)).status, 200);
  assert.equal(job.child.exitCode, null);
});

test("an invitation is refused to a job in a zone, and serves no requests", async (context) => {
  file("loop.cmm", "while (true) {}");
  const refused = await run("run loop.cmm --invite --zone lab");
  assert.deepEqual([refused.status, /--zone/.test(refused.err)], [2, true]);
  await new Process("swarm new zone.key").output();
  assert.equal(
    (await run("run loop.cmm --swarm zone.key --zone lab --checkpoint zone.ckpt --pause-after 1000")).status,
    75,
  );
  const resumed = await run("resume zone.ckpt --invite");
  assert.deepEqual(
    [resumed.status, /kept to the zone `lab`/.test(resumed.err), /open:/.test(resumed.err)],
    [2, true, false],
  );
  assert.equal((await run("run loop.cmm --http 8080")).status, 2);

  const { job, link } = await invite("run loop.cmm --no-local");
  context.after(() => job.stop("SIGKILL"));
  const { origin, pathname } = new URL(link);
  const headers = { Authorization: `Bearer ${pathname.slice(1, -1)}` };
  assert.equal((await ask(`${origin}/invoke`, { method: "POST", headers })).status, 401);
});
