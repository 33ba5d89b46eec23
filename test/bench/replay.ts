// Flow replay in Chromium: how soon a large run is on the page, and the frames of a scrub through it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { chromiumPath } from "../support/browser.ts";
import { whenShown, withBrowser, withDashboard } from "./dashboard.ts";
import { median } from "./measure.ts";
import type { Sandbox } from "./sandbox.ts";
import type { Finding, Study } from "./studies.ts";

const FRAMES = 300;
/** Two frames at 60 Hz. */
const SLOW_FRAME_MS = 34;

const FLOWS = {
  // A hundred stages, each a `parallel` of three and a step after it.
  "500 nodes": `(() => {
    const step = () => compute({ run: () => 1 });
    const stage = (n) => [["fan" + n, parallel({ branches: { a: step(), b: step(), c: step() } })], ["join" + n, step()]];
    const steps = Object.fromEntries(Array.from({ length: 100 }, (_, n) => stage(n)).flat());
    const names = Object.keys(steps);
    return { id: "wide", steps, edges: names.slice(1).map((name, index) => [names[index], name]) };
  })()`,
  "10,000 steps": `{
    id: "long",
    steps: { step: compute({ run: ({ outputs }) => (outputs.step ?? 0) + 1 }) },
    edges: [["step", "step", (round) => round < 10000]],
  }`,
};

const studies: Study[] = [
  {
    work: "flow replay",
    async run(sandbox) {
      const findings = [];
      for (const [size, flow] of Object.entries(FLOWS)) findings.push(...(await replay(sandbox, size, flow)));
      return findings;
    },
  },
];

export const replayStudies = chromiumPath ? studies : [];

async function replay(sandbox: Sandbox, size: string, flow: string): Promise<Finding[]> {
  const file = join(sandbox.folder, "replay.flow.ts");
  writeFileSync(
    file,
    `import { compute, defineFlow, parallel } from "acpbus/flows";\nexport default defineFlow(${flow});`,
  );
  const runId = (await sandbox.run("quiet", "flow", "run", file)).stdout.trim();
  const findings: Finding[] = [];
  await withBrowser((browser) =>
    withDashboard(sandbox, browser, async (page, url) => {
      await page.goto(url.replace("/#", `/runs/${runId}#`), { waitUntil: "commit" });
      const value = await whenShown(page, '.step[data-status="ok"]', "");
      findings.push({ work: `Opening a replay of ${size}`, value, unit: " ms" });
      findings.push(...(await scrub(page, `a scrub through ${size}`)));
      if (size !== "500 nodes") return;
      await page.getByRole("button", { name: "Fit" }).click();
      await page.waitForFunction(() => document.querySelectorAll(".step").length === 500);
      findings.push(...(await scrub(page, "that scrub with all 500 in view")));
    }),
  );
  return findings;
}

/** Drags from the start to the end, to a new position in every frame. */
async function scrub(page: Page, what: string): Promise<Finding[]> {
  const { times, captions } = await page.getByRole("slider").evaluate(async (slider: HTMLInputElement, frames) => {
    const [times, captions] = [[], new Set()];
    for (let [frame, before] = [0, await new Promise<number>(requestAnimationFrame)]; frame < frames; frame++) {
      slider.valueAsNumber = Math.round((frame / frames) * Number(slider.max));
      slider.dispatchEvent(new Event("input", { bubbles: true }));
      await new Promise(requestAnimationFrame);
      times.push(performance.now() - before);
      before = performance.now();
      captions.add(slider.ariaValueText);
    }
    return { times, captions: captions.size };
  }, FRAMES);
  if (captions !== FRAMES) throw new Error(`Only ${captions} of ${FRAMES} frames showed a new position`);
  const slow = times.toSorted((a, b) => a - b)[Math.floor(FRAMES * 0.95)];
  return [
    { work: `The median frame of ${what}`, value: median(times), unit: " ms" },
    { work: `The 95th percentile frame of ${what}`, value: slow, unit: " ms", limit: SLOW_FRAME_MS },
  ];
}
