// Each of tests/cases gives in a real browser what it gives on the interpreter. `scripts/slow/browsers` runs this.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CMMC, FOLDER, launch, newSwarm, ROOT, run, startGateway, Tab } from "./support.js";

const CASES = join(ROOT, "tests/cases");

/** Its status, its output, and its trap and steps. */
async function outcome(folder, name, words) {
  const { status, out, err } = await run(["-fc", `exec "$0" run ${name} ${words} --stats`, CMMC], {
    program: "sh",
    cwd: folder,
  });
  const promised = err.split("\n").filter((line) => /^(error|steps: | +(at|in) )/.test(line));
  return { status, out, promised };
}

for (const [number, name] of ["chromium", "firefox"].entries()) {
  test(`the cases pass in ${name}`, async (context) => {
    const [first, others] = await newSwarm(4720 + number);
    const [{ link }, browser] = [await startGateway(context, first), await launch(name)];
    context.after(() => browser.close());
    await (await Tab.open(browser, link)).press();
    let passed = 0;
    for (const kind of readdirSync(CASES, { withFileTypes: true }).filter((entry) => entry.isDirectory())) {
      const folder = join(CASES, kind.name);
      for (const source of readdirSync(folder).filter((file) => file.endsWith(".cmm"))) {
        const text = readFileSync(join(folder, source), "utf8");
        if (/^\/\/ exit: [12]/m.test(text)) continue;
        const words = text.match(/^\/\/ args:(.*)$/m)?.[1] ?? "";
        const network = others.replace("--swarm ", `--swarm ${FOLDER}/`);
        const helped = await outcome(folder, source, `--timeout 60s ${words} --no-local ${network}`);
        assert.deepEqual(helped, await outcome(folder, source, `${words} --engine interp`), `${kind.name}/${source}`);
        passed++;
      }
    }
    assert.ok(passed > 100);
    context.diagnostic(`${passed} cases in ${await browser.version()}`);
  });
}
