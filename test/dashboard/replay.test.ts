// Flow replay in real Chromium: a run on the bus, and a directory that the real acpx wrote.
import { rmSync } from "node:fs";
import { afterAll, beforeAll, describe, expect } from "vitest";
import { test } from "../acpx/acpx.ts";
import { flowSource } from "../flows/support.ts";
import { chromiumPath, launchBrowser, openPage } from "../support/browser.ts";
import { connect, startDashboard } from "../support/dashboard.ts";
import { succeeded } from "../support/sandbox.ts";

const MARKUP = "<img src=x onerror=alert(1)>";

const RELEASE = flowSource(`{
  id: "release",
  steps: {
    checks: parallel({ branches: {
      review: acp({ prompt: () => "think hmm ; echo **fine** ${MARKUP}" }),
      build: action({ retry: { attempts: 2, backoffMs: 1 }, run: ({ results }) => {
        if (!results[""]) throw new Error("flaky ${MARKUP}");
      } }),
    } }),
    files: map({ over: () => ["a", "b", "c"], each: compute({ run: ({ item }) => item }) }),
    approve: checkpoint({ summary: "Ship it? ${MARKUP}" }),
    drop: compute({ run: () => 0 }),
    ship: action({ run: () => readFileSync("token", "utf8") }),
    note: checkpoint({}),
    watch: action({ run: ({ signal }) => sleep(1e6, 0, { signal }) }),
  },
  edges: [
    ["checks", "files"], ["files", "approve"],
    { from: "approve", switch: { on: "$.ship", cases: { true: "ship", false: "drop" } } },
    ["ship", "note"], ["note", "watch"],
  ],
}`);

const BY_ACPX = `import { acp, checkpoint, defineFlow, shell } from "acpx/flows";
export default defineFlow({
  name: "by acpx", startAt: "ask",
  nodes: {
    ask: acp({ prompt: ({ outputs }) => outputs.ask ? "echo done" : "echo again", parse: (text) => ({ text }) }),
    run: shell({ exec: () => ({ command: "sh", args: ["-c", "echo oops >&2; exit 3"] }) }),
    look: checkpoint({ summary: "Look it over" }),
  },
  edges: [
    { from: "ask", switch: { on: "$.text", cases: { again: "ask", done: "run" } } },
    { from: "run", switch: { on: "$result.outcome", cases: { failed: "look" } } },
  ],
});`;

function viewOf(page) {
  const attributes = (key, value) =>
    page
      .locator(`.graph [data-${key}]`)
      .evaluateAll(
        (all, names) => Object.fromEntries(all.map(({ dataset }) => names.map((name) => dataset[name]))),
        [key, value],
      );
  return {
    steps: () => attributes("step", "status"),
    links: () => attributes("link", "taken"),
    step: (id) => page.locator(`[data-step="${id}"] > button`),
    button: (name) => page.getByRole("button", { name, exact: true }),
    text: (name) => page.getByRole("region", { name, exact: true }).innerText(),
    caption: () => page.getByRole("slider").getAttribute("aria-valuetext"),
    attempts: () => page.locator(".attempts .clip").allInnerTexts(),
  };
}

describe.skipIf(!chromiumPath)("flow replay", () => {
  let browser;
  beforeAll(async () => void (browser = await launchBrowser()));
  afterAll(() => browser.close());

  test("a run is drawn, scrubbed, played, continued, resumed across a restart and cancelled", async ({ box }) => {
    const { runId, runDir } = await box.json(["flow", "run", box.write("release.flow.ts", RELEASE)]);
    const ui = await startDashboard(box, [runId, "--approve-all", "--trust-project"]);
    const { page, problems } = await openPage(browser, ui.url, { viewport: { width: 1280, height: 1000 } });
    const { steps, links, step, button, text, caption, attempts } = viewOf(page);

    const done = { checks: "ok", "checks[review]": "ok", "checks[build]": "ok", files: "ok", "files[*]": "ok" };
    await expect.poll(steps).toMatchObject({ ...done, approve: "waiting", ship: "pending" });
    await expect.poll(links).toMatchObject({ "checks → files": "1", "approve → ship": "0" });
    expect(await page.locator('[data-link="approve → ship"]').textContent()).toContain("true");
    expect(await step("checks[build]").innerText()).toContain("↻1");
    expect(await step("files[*]").innerText()).toContain("3 ok");
    const [review, build] = [await step("checks[review]").boundingBox(), await step("checks[build]").boundingBox()];
    expect([build.y === review.y, build.x > review.x + review.width]).toEqual([true, true]);

    await step("checks[review]").click();
    await expect.poll(() => text("Output")).toContain(`**fine** ${MARKUP}`);
    expect(await text("Prompt")).toContain("think hmm");
    await button("Transcript").click();
    await expect.poll(() => text("Transcript")).toContain(`fine ${MARKUP}`);
    await step("checks[build]").click();
    await page.getByRole("button", { name: "checks[build]#1" }).click();
    await page.getByRole("alert").getByText(`flaky ${MARKUP}`).waitFor();
    expect(await page.locator("main img").count()).toBe(0);

    const slider = page.getByRole("slider");
    await slider.press("Home");
    await slider.press("ArrowRight");
    await expect.poll(steps).toMatchObject({ checks: "running", "checks[build]": "pending", approve: "pending" });
    await slider.fill("3");
    await page.waitForURL(/at=3/);
    await page.reload();
    await expect.poll(steps).toMatchObject({ "checks[review]": "running", "checks[build]": "running" });
    expect(await step("checks[build]").getAttribute("aria-pressed")).toBe("true");
    await button("All attempts").click();
    await page.getByLabel("Speed").selectOption("16");
    await slider.press("k");
    await expect.poll(caption).toBe("Run waiting at approve");

    const answer = async (value) => (await page.getByLabel("Answer").fill(value), button("Continue").click());
    await answer("{ship");
    await page.getByText("The answer: line 1").waitFor();
    box.write(".acpbusrc.json", '{"defaultPermissions": "approve-all"}');
    await answer('{"ship": true}');
    await page.getByText("loosens permissions").waitFor();
    rmSync(box.path(".acpbusrc.json"));
    await button("Continue").click();
    await expect.poll(steps).toMatchObject({ approve: "ok", ship: "failed", drop: "pending" });
    expect(await links()).toMatchObject({ "approve → ship": "1", "approve → drop": "0" });

    const client = await connect(ui);
    const stale = await client.call("resumeRun", { runId, legs: 1 });
    expect(stale.failure.detailCode).toBe("FLOW_ALREADY_RESUMED");
    const run = client.follow("run", { runId });
    await expect.poll(() => run.value).toBeDefined();
    await box.stopSupervisor();
    box.write("token", "t");
    await succeeded(box.acpbus(["supervisor", "start"]));
    await button("Resume").click();
    await page.getByLabel("Read as").selectOption("text");
    await answer("all good");
    await expect.poll(steps).toMatchObject({ ship: "ok", note: "ok", watch: "running" });
    await button("Cancel run").click();
    await expect.poll(caption).toBe("Run cancelled");

    const shown = await box.json(["flow", "show", runId]);
    expect(shown.outputs).toMatchObject({ approve: { ship: true }, note: "all good" });
    expect((await attempts()).toSorted()).toEqual(shown.steps.map(({ attemptId }) => attemptId).toSorted());
    expect(problems).toEqual([]);

    // The patches join up to what the run's directory says, which has no `items` and its own time for a wait.
    const bare = (patches) =>
      patches.flatMap(({ moments }) => moments.map(({ at: _at, items: _items, ...rest }) => rest));
    const reader = await startDashboard(box, [runDir, "--read-only"]);
    const { follow } = await connect(reader);
    const [directory, turn] = [follow("run"), follow("runTranscript", { attemptId: "checks[review]#1" })];
    await expect.poll(() => directory.value).toBeDefined();
    expect(bare(run.values)).toEqual(bare(directory.values));
    await expect.poll(() => turn.value?.items.map(([, { type }]) => type)).toEqual(["prompt", "thought", "text"]);
    await page.goto(reader.at(`/runs/${runId}`));
    await expect.poll(caption).toBe("Run cancelled");
    expect(await button("Resume").count()).toBe(0);
    await page.context().close();
  });

  test("a directory that acpx wrote is shown, also at phone width, and cannot be changed", async ({ box, acpx }) => {
    const ran = await succeeded(acpx(["--format", "json", "flow", "run", box.write("acpx.flow.ts", BY_ACPX)]));
    const ui = await startDashboard(box, [JSON.parse(ran).runDir]);
    const { page, problems } = await openPage(browser, ui.url, { viewport: { width: 390, height: 844 } });
    const { steps, links, step, button, text } = viewOf(page);
    await expect.poll(steps).toEqual({ ask: "ok", run: "failed", look: "waiting" });
    await expect.poll(links).toEqual({ "ask → ask": "1", "ask → run": "1", "run → look": "1" });
    await page.getByText("Look it over").waitFor();
    expect(await button("Continue").or(button("Cancel run")).count()).toBe(0);
    await step("run").click();
    await page.getByRole("alert").getByText("oops").waitFor();
    await step("ask").click();
    await expect.poll(() => text("Output")).toContain('"text": "done"');
    await button("Transcript").click();
    await expect.poll(() => text("Transcript")).toMatch(/echo done\s+done/);
    expect(await text("Transcript")).not.toContain("again");
    expect(await page.locator("main").evaluate((main) => main.scrollWidth - main.clientWidth)).toBe(0);
    expect(problems).toEqual([]);
    await page.context().close();
  });
});
