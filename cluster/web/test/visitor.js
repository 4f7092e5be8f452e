// The benchmark's visitor. Given a link, it helps there with one core until it is ended. Without one, it prints the seconds
// from the button to work on a job, for each of five new browsers.

import { file, invite, launch, Tab } from "./support.js";

const [link] = process.argv.slice(2);
if (link !== undefined) {
  const browser = await launch();
  process.on("SIGTERM", () => browser.close().finally(() => process.exit(0)));
  const tab = await Tab.open(browser, link);
  await tab.useCores(1);
  await tab.press();
  await tab.shows("state", /No job is running/);
  console.error("ready");
} else {
  file("pi.cmm", "double x := random(double), y := random(double);\n<<x * x + y * y < 1.0 ? 4 : 0;");
  for (let count = 0; count < 5; count++) {
    const [{ job, link }, browser] = [await invite("run pi.cmm --runs 1e13 --reduce mean --no-local"), await launch()];
    const tab = await Tab.open(browser, link);
    await tab.shows("state", /Nothing is running/);
    const pressed = performance.now();
    await tab.press();
    await tab.shows("busy", /[1-9]/);
    console.log((performance.now() - pressed) / 1000);
    await Promise.all([browser.close(), job.stop("SIGKILL")]);
  }
}
