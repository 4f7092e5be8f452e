// The page on which a visitor helps: its button, what it shows, and its care for the battery and the screen.

import { Connection } from "./connection.js";
import { counted, element, large, percent, show } from "./text.js";

/**
 * What only some browsers have, and only on HTTPS or localhost.
 * @typedef {EventTarget & {charging: boolean, level: number}} Battery
 * @type {Navigator & {getBattery?: () => Promise<Battery>, deviceMemory?: number}}
 */
const device = navigator;

const LOW_BATTERY = 0.3;
const MAX_CORES = 64;

/** The speed is that of the last so many seconds. */
const SPEED_SECONDS = 3;

const button = element("button", HTMLButtonElement);
const slider = element("cores", HTMLInputElement);
const progress = element("progress", HTMLProgressElement);

const allCores = Math.min(device.hardwareConcurrency || 2, MAX_CORES);
const canRun = typeof WebAssembly === "object" && typeof Worker === "function";

/** The visitor's choices last through a reload of this tab. They are in its history, which needs no leave to store. */
const choices = { isStarted: false, cores: Math.max(allCores - (allCores > 2 ? 1 : 0), 1), ...history.state };

/** @type {Battery | undefined} */
let battery;
/** @type {Promise<WakeLockSentinel | undefined> | undefined} */
let wakeLock;
/** @type {import("./connection.js").News[]} */
let recentNews = [];

/** All workers together may take half of the device's memory, which is thought to be 4 GiB if it does not say. */
const memory = Math.max(Math.floor(((device.deviceMemory ?? 4) * 2 ** 29) / allCores), 2 ** 27);
const connection = new Connection(memory, update);

function isBatteryLow() {
  return battery !== undefined && !battery.charging && battery.level < LOW_BATTERY;
}

function isOver() {
  return !canRun || ["ended", "refused"].includes(connection.state) || connection.news?.stage === "unfit";
}

function stateText() {
  const { state, news } = connection;
  if (!canRun) return "This browser cannot help: it lacks WebAssembly or Web Workers.";
  if (state === "ended") {
    const how = news?.progress === 1 ? "has ended" : "has been stopped";
    return `The job ${how}. Thank you! You can close this page.`;
  }
  if (state === "refused") return "This link is dead. Ask for a new one.";
  if (state === "unreachable") {
    return "This link is dead, or this device is off the network. The page keeps trying to connect.";
  }
  if (state === "lost") return "The connection is lost. Connecting again…";
  if (news === undefined) return "Connecting…";
  if (news.stage === "unfit") return `This browser cannot help: ${news.problem}.`;
  if (!choices.isStarted) return news.stage === "working" ? "Handing the work back…" : "Nothing is running.";
  if (isBatteryLow()) return "Paused, as the battery is low. Plug the device in to go on.";
  if (news.stage === "stopped" || news.stage === "checking") return "Checking this browser's sums…";
  if (news.problem !== null) return `This browser could not do its part: ${news.problem}. Waiting for other work.`;
  if (news.stage === "working") return news.busy > 0 ? "Helping. Keep this page open." : "Waiting for work.";
  return news.jobs > 0 ? "Waiting for work." : "No job is running now. This page helps the next one.";
}

/** @param {import("./connection.js").News} news */
function titleText({ program, jobs }) {
  if (program !== null) return `Help to run ${program}`;
  return `Help a fleet with ${jobs === 0 ? "its next jobs" : counted(jobs, "running job")}`;
}

/** @param {import("./connection.js").News} news */
function speedOf(news) {
  recentNews = recentNews.filter(({ seconds }) => seconds < news.seconds && seconds > news.seconds - SPEED_SECONDS);
  const [first] = recentNews;
  recentNews.push(news);
  return first === undefined ? 0 : (news.steps - first.steps) / (news.seconds - first.seconds);
}

function update() {
  const cores = choices.isStarted && !isBatteryLow() && !isOver() ? choices.cores : 0;
  if (cores !== connection.cores) connection.offer(cores);
  keepAwake(cores > 0 && document.visibilityState === "visible");

  const { news, state } = connection;
  const live = state === "open" ? news : undefined;
  const speed = live === undefined ? 0 : speedOf(live);
  if (news !== undefined) show("title", titleText(news));
  show("state", stateText());
  show("button", choices.isStarted && !isOver() ? "Stop helping" : "Start helping");
  button.classList.toggle("started", choices.isStarted);
  button.disabled = slider.disabled = isOver() || news === undefined;
  show("busy", String(live?.busy ?? 0));
  show("speed", speed > 0 ? large(speed) : "–");
  show("share", typeof news?.share === "number" ? percent(news.share) : "–");
  show("chosen", `${choices.cores} of ${allCores}`);
  progress.value = news?.progress ?? 0;
  show("percent", typeof news?.progress === "number" ? percent(news.progress) : "–");
  const cannotSee = "This browser does not show the battery's charge to this page, so stop when it is low.";
  show("battery", battery === undefined ? cannotSee : `It pauses on a battery below ${100 * LOW_BATTERY}%.`);
}

/** @param {boolean} isWanted */
function keepAwake(isWanted) {
  if (isWanted) {
    wakeLock ??= device.wakeLock?.request("screen").catch(() => undefined);
  } else {
    wakeLock?.then((lock) => lock?.release());
    wakeLock = undefined;
  }
}

/** @param {Partial<typeof choices>} change */
function choose(change) {
  history.replaceState(Object.assign(choices, change), "");
  update();
}

slider.max = String(allCores);
slider.value = String(choices.cores);
slider.addEventListener("change", () => choose({ cores: slider.valueAsNumber }));
button.addEventListener("click", () => choose({ isStarted: !choices.isStarted }));
document.addEventListener("visibilitychange", update);
// A page that is about to be frozen says so, and its work need not wait for it.
document.addEventListener("freeze", () => connection.lose());
addEventListener("pagehide", () => connection.lose());
device.getBattery?.().then(
  (found) => {
    battery = found;
    for (const event of ["chargingchange", "levelchange"]) found.addEventListener(event, update);
    update();
  },
  () => {},
);
update();
