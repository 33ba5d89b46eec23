// Real Chromium on the real dashboard.
//
//   describe.skipIf(!chromiumPath)("...", () => {
//     const browser = await launchBrowser();
//     const { page, problems } = await openPage(browser, (await startDashboard(box)).url);
//   });
import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import type { Browser, BrowserContextOptions } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge"];
const USUAL_PLACES = [
  "/usr/bin/chromium",
  "/snap/bin/chromium",
  "/opt/google/chrome/chrome",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));

/** A setting that names no browser fails the tests, where finding none only skips them. */
export const chromiumPath = process.env.ACPBUS_CHROMIUM || [...onPath, ...USUAL_PLACES].find(isProgram);

if (!chromiumPath)
  console.warn(
    "The dashboard's browser tests are SKIPPED: no Chromium was found. Install it, or set ACPBUS_CHROMIUM to its path.",
  );

export async function launchBrowser(): Promise<Browser> {
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath: chromiumPath, args: QUIET });
}

/** `problems` gathers uncaught errors, violations of the content security policy and requests to other origins. */
export async function openPage(browser: Browser, url: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const problems: string[] = [];
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("console", (message) => /Content Security Policy/i.test(message.text()) && problems.push(message.text()));
  page.on(
    "request",
    (request) => new URL(request.url()).origin !== new URL(url).origin && problems.push(request.url()),
  );
  await page.goto(url);
  return { page, problems };
}
