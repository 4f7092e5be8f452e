// What the tests and the benchmark share: cmmc's processes, a browser, and ways in from other addresses.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { networkInterfaces, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import puppeteer from "puppeteer-core";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const CMMC = resolve(process.env.CMMC ?? join(ROOT, "target/debug/cmmc"));
export const PHONE = { width: 390, height: 780, deviceScaleFactor: 2, isMobile: true, hasTouch: true };
export const DESKTOP = { width: 1280, height: 800 };

const PATIENCE = Number(process.env.PATIENCE ?? 120_000);

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "run this through cluster/web/test/isolated");

export const FOLDER = mkdtempSync(join(tmpdir(), "cmm-web-"));
const children = new Set();
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(FOLDER, { recursive: true, force: true });
});

export function file(name, text) {
  writeFileSync(join(FOLDER, name), text);
  return name;
}

/** Waits until `probe` gives something, and gives that. */
export async function until(what, probe) {
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await sleep(10)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`it has not happened that ${typeof what === "function" ? await what() : what}`);
}

export class Process {
  out = "";
  err = "";

  constructor(words, { program = CMMC, cwd = FOLDER } = {}) {
    // A provider that shares its cores with a browser can seem to have stalled.
    const env = { ...process.env, XDG_DATA_HOME: FOLDER, CMM_NO_WORKER_TIMEOUT: "1" };
    this.child = spawn(program, typeof words === "string" ? words.split(" ") : words, { cwd, env, stdio: "pipe" });
    children.add(this.child);
    for (const name of ["out", "err"]) {
      this.child[`std${name}`].setEncoding("latin1").on("data", (text) => {
        this[name] += text;
      });
    }
    this.ended = once(this.child, "close").then(([status]) => {
      children.delete(this.child);
      return { status, out: this.out, err: this.err };
    });
  }

  /** Waits for a message, and gives the pattern's group. */
  async says(pattern) {
    const found = await until(
      () => `it says ${pattern} after ${this.err}`,
      () => this.err.match(pattern) ?? (this.child.exitCode !== null && assert.fail(this.err)),
    );
    return found[1];
  }

  stop(signal = "SIGINT") {
    this.child.kill(signal);
    return this.ended;
  }

  async output() {
    const { status, out, err } = await this.ended;
    assert.equal(status, 0, err);
    return out;
  }
}

export function run(words, options) {
  return new Process(words, options).ended;
}

/** Starts a job with an invitation. */
export async function invite(words) {
  const job = new Process(`${words} --invite`);
  return { job, link: await job.says(/open: (\S+)\n/) };
}

export async function startGateway(context, words = "") {
  const gateway = new Process(`gateway --http 0 ${words}`.trim());
  context.after(() => gateway.stop("SIGKILL"));
  await gateway.says(/^ready$/m);
  const [link, view, token] = await Promise.all(
    [/to help, open: (\S+)/, /fleet, open: (\S+)/, /Bearer (\w+)/].map((pattern) => gateway.says(pattern)),
  );
  return { gateway, link, view, token, origin: new URL(link).origin };
}

/** Makes a swarm, and gives the flags of its first member and of the others. */
export async function newSwarm(port) {
  await new Process(`swarm new ${port}.key`).output();
  return [`--swarm ${port}.key --listen 127.0.0.1:${port}`, `--swarm ${port}.key --peer 127.0.0.1:${port}`];
}

/** A link that leads to the same page, but from this address, and with so many milliseconds more each way. */
export async function from(context, address, link, delay = 0) {
  const url = new URL(link);
  const port = Number(url.port);
  const relay = createServer((near) => {
    const far = connect({ port, host: "127.0.0.1", localAddress: address });
    for (const [one, other] of [
      [near, far],
      [far, near],
    ]) {
      one.setNoDelay().on("error", () => {});
      one.on("data", (bytes) => setTimeout(() => other.write(bytes), delay));
      one.on("close", () => setTimeout(() => other.destroy(), delay));
    }
  });
  await once(relay.listen(0, "127.0.0.1").unref(), "listening");
  context.after(() => relay.close());
  url.port = relay.address().port;
  return url.href;
}

/** The environment's `CHROMIUM` or `FIREFOX` names one that is not on the path as Debian has it. */
export function launch(name = "chromium") {
  const program = process.env[name.toUpperCase()] ?? (name === "firefox" ? "firefox-esr" : name);
  const executablePath = execFileSync("sh", ["-c", 'command -v "$0"', program], { encoding: "utf8" }).trim();
  const args = name === "chromium" && process.getuid?.() === 0 ? ["--no-sandbox"] : [];
  const browser = name === "firefox" ? "firefox" : "chrome";
  return puppeteer.launch({ browser, executablePath, args, acceptInsecureCerts: true, timeout: PATIENCE });
}

export class Tab {
  /** `prepare` is given the page before it loads. */
  static async open(browser, link, viewport = undefined, prepare = undefined) {
    const tab = new Tab();
    // Each has a window of its own, as hidden tabs take no clicks.
    tab.page = await (await browser.createBrowserContext()).newPage();
    tab.errors = [];
    tab.page.on("pageerror", (error) => tab.errors.push(error.message));
    if (viewport !== undefined) await tab.page.setViewport(viewport);
    await prepare?.(tab.page);
    await tab.page.goto(link);
    return tab;
  }

  text(id) {
    return this.page.$eval(`#${id}`, (element) => element.textContent);
  }

  shows(id, pattern) {
    return until(
      async () => `${id} shows ${pattern}, but ${await this.text(id)}; ${await this.text("state")} ${this.errors}`,
      async () => pattern.test(await this.text(id)),
    );
  }

  async press() {
    await (await this.page.waitForSelector("#button:enabled", { timeout: PATIENCE })).click();
  }

  async useCores(count) {
    await this.page.waitForSelector("#cores:enabled");
    await this.page.focus("#cores");
    for (const key of ["Home", ...Array(count - 1).fill("ArrowRight")]) await this.page.keyboard.press(key);
  }

  /** They are kept in target/screenshots. */
  async screenshot(name) {
    mkdirSync(join(ROOT, "target/screenshots"), { recursive: true });
    await this.page.screenshot({ path: join(ROOT, `target/screenshots/${name}.png`) });
  }

  close() {
    return this.page.browserContext().close();
  }
}
