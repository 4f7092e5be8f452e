// The view of the fleet. The gateway answers each request as soon as it has news.

import { counted, element, large, percent, show } from "./text.js";

/**
 * As `cmmc status --json` has them.
 * @typedef {{name: string, zone: string | null, threads: number, speed: number, load: number, jobs: number,
 *   engine: string, reason: string | null}} Provider
 * @typedef {{id: string, zone: string | null, round: number, rounds: number, finished: number, microtasks: number,
 *   providers: number}} Job
 */

/** In milliseconds. */
const RETRY_AFTER = 2000;
const SPEED_TIME = 10_000;

/** @type {Map<string, {time: number, done: number}[]>} How far each job has lately been seen to be. */
let sightings = new Map();

/** @param {Job} job */
function doneOf({ round, microtasks, finished }) {
  return round * microtasks + finished;
}

/** @param {Job[]} jobs */
function noteProgress(jobs) {
  const time = performance.now();
  const withLatest = (/** @type {Job} */ job) => {
    const recent = (sightings.get(job.id) ?? []).filter((seen) => seen.time > time - SPEED_TIME);
    return recent.at(-1)?.done === doneOf(job) ? recent : [...recent, { time, done: doneOf(job) }];
  };
  sightings = new Map(jobs.map((job) => [job.id, withLatest(job)]));
}

/** @param {Job} job */
function jobCells(job) {
  const seen = sightings.get(job.id) ?? [];
  const [first, last] = [seen[0], seen[seen.length - 1]];
  const speed = last.done > first.done ? large((1000 * (last.done - first.done)) / (last.time - first.time)) : "–";
  const bar = document.createElement("progress");
  bar.value = doneOf(job) / Math.max(job.rounds * job.microtasks, 1);
  bar.ariaHidden = "true";
  const round = `${job.round + 1} of ${job.rounds}`;
  return [[job.id.slice(0, 8)], [bar, percent(bar.value)], [speed], [round], [`${job.providers}`], [job.zone ?? "–"]];
}

/** @param {Provider} provider */
function providerCells({ name, zone, threads, speed, load, jobs, engine, reason }) {
  return [[name], [reason ?? `${load} of ${threads}`], [large(speed)], [engine], [`${jobs}`], [zone ?? "–"]];
}

/**
 * @param {string} id
 * @param {(string | Node)[][][]} rows
 */
function fill(id, rows) {
  const body = element(id, HTMLTableSectionElement);
  body.replaceChildren();
  for (const [name, ...others] of rows) {
    const [row, head] = [body.insertRow(), document.createElement("th")];
    head.scope = "row";
    head.append(...name);
    row.append(head);
    for (const contents of others) row.insertCell().append(...contents);
  }
}

for (;;) {
  try {
    const answer = await fetch("status", { signal: AbortSignal.timeout(15_000) });
    if (answer.status === 401) break;
    /** @type {{providers: Provider[], jobs: Job[]}} */
    const { providers, jobs } = await answer.json();
    noteProgress(jobs);
    fill("jobs", jobs.map(jobCells));
    fill("providers", providers.map(providerCells));
    show("state", `${counted(providers.length, "provider")} and ${counted(jobs.length, "job")}.`);
  } catch {
    show("state", "The gateway cannot be reached, so this may be out of date. Trying again…");
    await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER));
  }
}
show("state", "This link is dead. Ask for a new one.");
