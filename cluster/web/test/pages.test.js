// The pages in real Chromium.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { after, before, test } from "node:test";
import {
  DESKTOP,
  file,
  from,
  invite,
  launch,
  newSwarm,
  PHONE,
  Process,
  run,
  startGateway,
  Tab,
  until,
} from "./support.js";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

file(
  "walk.cmm",
  `double x := 0.0;
  for (int i := 0; i < 2000; i++) { x := fma(x, 0.99, random(double) - 0.5); }
  <<x * x;`,
);
const SHORT_JOB = "run walk.cmm --runs 20000 --reduce mean";
const ENDLESS_JOB = "run walk.cmm --runs 1e8 --reduce mean";

let browser;
before(async () => {
  browser = await launch();
});
after(() => browser.close());

async function open(context, ...rest) {
  const tab = await Tab.open(browser, ...rest);
  context.after(() => tab.close().catch(() => {}));
  return tab;
}

async function endless(context, words = "") {
  const invited = await invite(`${ENDLESS_JOB} --no-local ${words}`.trim());
  context.after(() => invited.job.stop("SIGKILL"));
  return invited;
}

/** Checks both looks. */
async function isAccessible(tab, name) {
  await tab.page.evaluate(AXE);
  for (const value of ["dark", "light"]) {
    await tab.page.emulateMediaFeatures([{ name: "prefers-color-scheme", value }]);
    const { violations } = await tab.page.evaluate(() => globalThis.axe.run());
    assert.deepEqual(
      violations.map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.html)}`),
      [],
    );
    await tab.screenshot(`${name}-${value}`);
  }
  assert.ok(await tab.page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  assert.deepEqual(tab.errors, []);
}

test("a phone joins by the link, runs nothing before the button, and gives a local run's digits", async (context) => {
  const { job, link } = await invite(`${SHORT_JOB} --no-local --stats`);
  const requests = [];
  const tab = await open(context, link, PHONE, (page) => page.on("request", (request) => requests.push(request.url())));
  await tab.shows("state", /Nothing is running/);
  assert.equal(await tab.text("title"), "Help to run walk.cmm");
  assert.deepEqual(tab.page.workers(), []);
  await isAccessible(tab, "phone-before");
  await tab.press();
  assert.equal(await job.output(), await new Process(SHORT_JOB).output());
  assert.match(job.err, /visitors see the program and its inputs/);
  assert.match(job.err, /provider browser 127.0.0.1: 20000 microtasks/);
  await tab.shows("state", /The job has ended/);
  await isAccessible(tab, "phone-ended");
  assert.deepEqual(
    requests.filter((url) => !url.startsWith(link) && !url.startsWith("data:")),
    [],
  );
});

test("the keyboard starts it and sets its cores, a low battery pauses it, and a dead link is said", async (context) => {
  const { job, link } = await endless(context);
  const withFakeDevice = (page) =>
    page.evaluateOnNewDocument(() => {
      globalThis.battery = Object.assign(new EventTarget(), { charging: false, level: 0.9 });
      globalThis.locks = 0;
      const request = async () => ++globalThis.locks && { release: () => globalThis.locks-- };
      const fakes = { getBattery: async () => globalThis.battery, hardwareConcurrency: 2, wakeLock: { request } };
      for (const [name, value] of Object.entries(fakes)) Object.defineProperty(navigator, name, { value });
    });
  const tab = await open(context, link, PHONE, withFakeDevice);
  const setBattery = (change) =>
    tab.page.evaluate(
      (change) => Object.assign(globalThis.battery, change).dispatchEvent(new Event("levelchange")),
      change,
    );
  await tab.shows("state", /Nothing is running/);
  await tab.page.keyboard.press("Tab");
  await tab.page.keyboard.press("Enter");
  await tab.shows("busy", /^2$/);
  await tab.shows("share", /%/);
  await tab.shows("speed", /illion/);
  await isAccessible(tab, "phone-helping");
  assert.equal(await tab.page.evaluate(() => globalThis.locks), 1);
  await tab.useCores(1);
  await tab.shows("busy", /^1$/);

  await setBattery({ level: 0.1 });
  await tab.shows("state", /battery is low/);
  await until("its workers end", () => tab.page.workers().length === 0);
  assert.equal(await tab.page.evaluate(() => globalThis.locks), 0);
  await setBattery({ charging: true });
  await tab.shows("busy", /^1$/);

  await job.stop("SIGKILL");
  await tab.shows("state", /Connecting again/);
  await endless(context, `--http ${new URL(link).port}`);
  await tab.shows("state", /^This link is dead. Ask/);
});

test("a long microtask moves from a core to the browser and back in mid-recursion", async (context) => {
  file("fib.cmm", "procedure long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n<<fib(46);");
  const { job, link } = await invite("run fib.cmm --engine interp --threads 1 --checkpoint fib.ckpt --stats");
  const tab = await open(context, link, DESKTOP);
  await tab.press();
  await tab.shows("speed", /illion/);
  await tab.press();
  await tab.shows("state", /Nothing is running/);
  const { status, err } = await job.stop();
  assert.equal(status, 75, err);
  await tab.shows("state", /has been stopped/);
  assert.equal(await tab.text("percent"), "0.0%");
  assert.match(err, /resume fib.ckpt .*--invite/);
  assert.match(err, /moved: ([2-9]|\d\d)/);
  assert.match(await new Process("inspect fib.ckpt").output(), /(fib.*){4}/s);
  assert.equal(await new Process("resume fib.ckpt --engine jit").output(), "1836311903\n");
});

test("tabs that are killed, reloaded and frozen change no digit, and come back by themselves", async (context) => {
  const words = "run walk.cmm --runs 2e6 --reduce mean";
  const { job, link } = await invite(`${words} --no-local`);
  const [killed, tab] = [await open(context, link, DESKTOP), await open(context, link, PHONE)];
  await killed.useCores(1);
  await killed.press();
  await killed.shows("speed", /illion/);
  (await killed.page.createCDPSession()).send("Page.crash").catch(() => {});
  await tab.useCores(1);
  await tab.press();
  await tab.shows("busy", /^1$/);
  await tab.page.reload();
  await tab.shows("busy", /^1$/);
  const session = await tab.page.createCDPSession();
  for (const state of ["frozen", "active"]) await session.send("Page.setWebLifecycleState", { state });
  assert.equal(await job.output(), await new Process(words).output());
});

test("a distant tab is given spans that hide its round trip", async (context) => {
  // With one microtask for each round trip, this would take half an hour.
  const { job, link } = await invite(`${SHORT_JOB} --no-local`);
  const tab = await open(context, await from(context, "127.0.0.9", link, 60));
  await tab.press();
  await tab.shows("state", /The job has ended/);
  assert.equal(await job.output(), await new Process(SHORT_JOB).output());
});

test("a forged result is outvoted, and tabs at one address have one vote", async (context) => {
  file(
    "marked.cmm",
    "int x := random(int);\nfor (int i := 0; i < 20000; i++) { x := x * 31 + i; }\n<<0x5EED0000 + (x & 255);",
  );
  const words = "run marked.cmm --runs 3000";
  const { job, link } = await invite(`${words} --no-local --replicas 2`);
  const forging = (page) =>
    page.evaluateOnNewDocument(() => {
      const { send } = WebSocket.prototype;
      WebSocket.prototype.send = function (bytes) {
        for (let at = 3; at < bytes.length && typeof bytes !== "string"; at++) {
          if (bytes[at] === 0x5e && bytes[at - 1] === 0xed && bytes[at - 2] === 0) bytes[at - 3] ^= 1;
        }
        send.call(this, bytes);
      };
    });
  const join = async (address, prepare) => {
    const tab = await open(context, await from(context, address, link), undefined, prepare);
    await tab.useCores(1);
    await tab.press();
    await tab.shows("state", /Helping|Waiting|ended/);
  };
  await join("127.0.0.66", forging);
  await join("127.0.0.66", forging);
  await job.says(/replicas/);
  assert.equal(job.out, "");
  await join("127.0.0.2");
  await job.says(/browser 127.0.0.66/);
  await join("127.0.0.3");
  assert.equal(await job.output(), await new Process(words).output());
});

test("a browser that gets its trial sums wrong is told so, and gets no work", async (context) => {
  const { link } = await endless(context);
  const tab = await open(context, link, undefined, (page) =>
    page.evaluateOnNewDocument(() => {
      const { send } = WebSocket.prototype;
      // This is a bit of the first sum.
      WebSocket.prototype.send = function (bytes) {
        if (typeof bytes !== "string" && bytes.length > 200) bytes[21] ^= 1;
        send.call(this, bytes);
      };
    }),
  );
  await tab.press();
  await tab.shows("state", /cannot help: its sums differ/);
  assert.equal(await tab.text("percent"), "0.0%");
});

test("a browser that is short of memory hands the microtask back, and does the others", async (context) => {
  const [first, others] = await newSwarm(4710);
  const { link } = await startGateway(context, first);
  const tab = await open(context, link, undefined, (page) =>
    page.evaluateOnNewDocument(() => Object.defineProperty(navigator, "deviceMemory", { value: 0.25 })),
  );
  await tab.press();
  file("large.cmm", "char[] a;\nresize(a, rangeLowerBound = 3 ? 200000000 : 9);\n<<length(a);");
  const job = new Process(`run large.cmm --range 0..6 --no-local ${others}`);
  await job.says(/browser 127.0.0.1 cannot run microtask 3: it needs more memory/);
  const provider = new Process(`provide ${others} --listen 127.0.0.1 --engine jit`);
  context.after(() => provider.stop("SIGKILL"));
  assert.equal(await job.output(), "9\n9\n9\n200000000\n9\n9\n");
});

test("a text that no reply can hold counts as too large for a browser", async (context) => {
  const { job, link } = await invite(`run ${file("text.cmm", "char[] a;\nresize(a, 70000000);\n<<a;")} --no-local`);
  await (await open(context, link)).press();
  const { status, err } = await job.ended;
  assert.deepEqual([status, /needs more memory/.test(err)], [4, true], err);
});

test("rounds, quantiles, large inputs and traps come out as in a local run", async (context) => {
  const [first, others] = await newSwarm(4711);
  const { link } = await startGateway(context, first);
  await (await open(context, link)).press();
  file(
    "smooth.cmm",
    ">>double[] xs;\nint i := rangeLowerBound;\n<<(xs[i] + xs[(i + 1) % length(xs)]) / 2 + random(1.0);",
  );
  file("xs.txt", Array.from({ length: 40_000 }, (_, number) => number / 7).join("\n"));
  for (const words of [
    "run smooth.cmm xs=@xs.txt --range 0..40000 --rounds 4 --feed xs",
    "run smooth.cmm xs=@xs.txt --range 0..xs_length --reduce quantile:0.3+std",
    "run smooth.cmm xs=1,2,3 --range 0..5",
  ]) {
    const [local, helped] = [await run(words), await run(`${words} --no-local ${others}`)];
    assert.ok(local.out.length > 0, local.err);
    assert.deepEqual([helped.status, helped.out], [local.status, local.out], helped.err);
  }
});

for (const network of ["swarm", "server"]) {
  test(`a gateway's visitors help the jobs of a ${network} outside zones, and the fleet is shown`, async (context) => {
    const start = (...rest) => {
      const started = new Process(...rest);
      context.after(() => started.stop("SIGKILL"));
      return started;
    };
    const [first, others] = network === "swarm" ? await newSwarm(4712) : Array(2).fill("--server 127.0.0.1:4713");
    if (network === "server")
      await start("-js -sd nats -a 127.0.0.1 -p 4713", { program: "nats-server" }).says(/is ready/);
    const { gateway, link, view, origin, token } = await startGateway(context, first);
    const zoned = start(`${SHORT_JOB} --no-local --zone lab ${others}`);
    const tab = await open(context, link, DESKTOP);
    await tab.press();
    assert.equal(
      await new Process(`${SHORT_JOB} --no-local ${others}`).output(),
      await new Process(SHORT_JOB).output(),
    );

    const invoke = () =>
      fetch(`${origin}/invoke`, {
        method: "POST",
        body: '{"source": "<<6 * 7;"}',
        headers: { Authorization: `Bearer ${token}` },
      });
    assert.equal((await invoke()).status, 503);
    const name = "<img/src=x>";
    await start(`provide ${others} --name ${name} --engine jit --threads 1 --cpu-limit 10`).says(/ready/);
    assert.deepEqual((await until("a provider answers", () => invoke().then((it) => it.ok && it.json()))).output, [42]);

    start(`${ENDLESS_JOB} --no-local ${others}`);
    const fleet = await open(context, view, network === "swarm" ? DESKTOP : PHONE);
    await fleet.shows("providers", /<img\/src=x>.*browser 127.0.0.1[1-9]\d* of/);
    await fleet.shows("jobs", /%\d/);
    await isAccessible(fleet, `fleet-${network}`);
    assert.match(await new Process(`status ${others}`).output(), /browser 127.0.0.1 +- +wasm/);
    await tab.shows("title", /walk.cmm/);
    await isAccessible(tab, "desktop-helping");
    assert.deepEqual([zoned.out, zoned.child.exitCode], ["", null]);
    assert.equal((await gateway.stop()).status, 0);
  });
}
