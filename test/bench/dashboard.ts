// The dashboard in real Chromium. Times run from the start of the navigation, by the page's own clock.
import { once } from "node:events";
import { execa } from "execa";
import type { Browser, Page } from "playwright-core";
import { chromiumPath, launchBrowser } from "../support/browser.ts";
import { median } from "./measure.ts";
import { SESSION, warmSession } from "./rows.ts";
import type { Sandbox } from "./sandbox.ts";
import { storeCopies } from "./store-copies.ts";
import type { Finding, Study } from "./studies.ts";

const SESSIONS = 10_000;
const SAMPLES = 5;
const SCROLLED_FRAMES = 300;
const LIMIT_MS = 1000;

const TRANSCRIPTS = [
  { kind: "text chunks", prompt: "stream 100000", last: "99999" },
  { kind: "mixed updates", prompt: "mixed 4000", last: "mixed done" },
];

const inMs = (work: string, value: number, limit?: number): Finding => ({ work, value, unit: " ms", limit });

const studies: Study[] = [
  {
    work: "dashboard overview",
    async run(sandbox) {
      await warmSession(sandbox);
      await storeCopies(sandbox, SESSIONS - 1);
      await sandbox.cli("supervisor", "start");
      const [first, all] = [[], []];
      await withBrowser(async (browser) => {
        // A new dashboard for each, which has yet to read the sessions.
        for (let sample = 0; sample < SAMPLES; sample++)
          await withDashboard(sandbox, browser, async (page, url) => {
            await page.goto(url, { waitUntil: "commit" });
            first.push(await whenShown(page, "tbody tr", ""));
            all.push(await whenShown(page, "[aria-label=Sessions] .count", "10,000"));
          });
      });
      return [
        inMs("Dashboard, just started: first rows of 10,000 sessions", median(first), LIMIT_MS),
        inMs("Dashboard, just started: all 10,000 counted", median(all)),
      ];
    },
  },
  ...TRANSCRIPTS.map(({ kind, prompt, last }) => ({
    work: `dashboard transcript of ${kind}`,
    async run(sandbox: Sandbox) {
      const id = (await sandbox.newSession(SESSION)).stdout.trim();
      await sandbox.prompt(SESSION, prompt);
      const [opened, whole, frames] = [[], [], []];
      await withBrowser(async (browser) => {
        for (let sample = 0; sample < SAMPLES; sample++)
          await withDashboard(sandbox, browser, async (page, url) => {
            await page.goto(url.replace("/#", `/sessions/${id}#`), { waitUntil: "commit" });
            opened.push(await whenShown(page, ".timeline-row", last));
            await page.locator(".earlier").waitFor({ state: "detached" });
            await whenShown(page, ".timeline-row", last);
            await page.getByLabel("Transcript").press("Home");
            whole.push(await whenShown(page, ".prompt", prompt));
            frames.push(...(await framesOfScrolling(page)));
          });
      });
      frames.sort((a, b) => a - b);
      const of = `100,000 ${kind}`;
      return [
        inMs(`Dashboard: the end of a transcript of ${of} is shown`, median(opened), LIMIT_MS),
        inMs(`Dashboard: the start of ${of} is shown`, median(whole)),
        inMs(`Dashboard: a frame while scrolling ${of}, 95th percentile`, frames[Math.floor(frames.length * 0.95)], 34),
      ];
    },
  })),
];

export const dashboardStudies = chromiumPath ? studies : [];

export async function withBrowser(use: (browser: Browser) => Promise<void>): Promise<void> {
  const browser = await launchBrowser();
  await use(browser).finally(() => browser.close());
}

/** The page has nothing cached. */
export async function withDashboard(
  sandbox: Sandbox,
  browser: Browser,
  use: (page: Page, url: string) => Promise<void>,
) {
  const { setup, client, folder } = sandbox;
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const env = { ...client.env, HOME: folder };
  const ui = execa(setup.node, [client.script, "ui", "--no-open"], {
    cwd: folder,
    env,
    extendEnv: false,
    reject: false,
  });
  try {
    await use(page, String(await once(ui.stdout, "data", { signal: AbortSignal.timeout(30_000) })).trim());
  } finally {
    await page.close();
    ui.kill();
    await ui;
  }
}

export async function whenShown(page: Page, selector: string, text: string): Promise<number> {
  const shownAt = await page.waitForFunction(
    ([selector, text]) =>
      [...document.querySelectorAll(selector)].some(
        (element) => element.textContent.includes(text) && element.checkVisibility({ visibilityProperty: true }),
      ) && performance.now(),
    [selector, text],
  );
  return shownAt.jsonValue();
}

/** At 3,600 pixels a second, if every frame is on time. */
function framesOfScrolling(page: Page): Promise<number[]> {
  return page.getByLabel("Transcript").evaluate(async (scroller, count) => {
    const times = [];
    while (times.push(await new Promise(requestAnimationFrame)) <= count) scroller.scrollBy(0, 60);
    if (scroller.scrollTop < count * 30) throw new Error("The transcript did not scroll");
    return times.slice(1).map((time, index) => time - times[index]);
  }, SCROLLED_FRAMES);
}
