// One browser, one page and one supervisor for all of these, in order.
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { installPrograms } from "../deploy/host.ts";
import { askAbout, WAIT } from "../permissions/support.ts";
import { chromiumPath, launchBrowser, openPage } from "../support/browser.ts";
import { startDashboard } from "../support/dashboard.ts";
import { numbers, Sandbox, succeeded } from "../support/sandbox.ts";
import { tunnelTo, update } from "./support.ts";

describe.skipIf(!chromiumPath)("the dashboard's page", () => {
  let box, browser, dashboard, tunnel, page, problems, id;
  const loaded = [];

  beforeAll(async () => {
    box = new Sandbox();
    installPrograms(box);
    box.writeConfig({ agents: { fx: { argv: box.agentCommand } }, defaultAgent: "fx" });
    box.run = (args, options) => box.acpbus(["fx", ...args], options);
    [browser, dashboard] = await Promise.all([launchBrowser(), startDashboard(box)]);
    tunnel = await tunnelTo(dashboard.origin);
    ({ page, problems } = await openPage(browser, tunnel.origin, { viewport: { width: 1120, height: 700 } }));
    page.on("request", (request) => loaded.push(request.url()));
  });
  afterEach(() => expect(problems.splice(0)).toEqual([]));
  afterAll(async () => {
    await browser?.close();
    tunnel?.close();
    await box.dispose();
  });

  const see = (text, within = page) =>
    within
      .getByText(text, { exact: typeof text === "string" })
      .last()
      .waitFor();
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const follow = (name) => page.getByRole("link", { name, exact: true }).last().click();
  const region = (name) => page.getByRole("region", { name, exact: true });
  const rows = (type) => page.locator(`.timeline-row[data-type=${type}]`);
  const connection = (state) => see(state, page.getByLabel("Connection"));
  async function send(...steps) {
    const field = page.getByLabel("Prompt", { exact: true });
    await field.fill(steps.join(" ; "));
    await field.press("Enter");
    await expect.poll(() => field.inputValue()).toBe("");
  }

  test("it says how to get the key, takes one out of the address, and then shows the first command to run", async () => {
    await see("This page needs its key");
    await page.goto(`${tunnel.origin}/#key=wrong`);
    await see("This key is no longer valid");
    await page.goto(`${tunnel.origin}/#key=${dashboard.key}`);
    await see(/acpbus demo sessions new/);
    expect(page.url()).toBe(`${tunnel.origin}/`);
    await see(/^0 of \d+ slots$/, region("Hosts"));
  });

  test("the overview follows sessions and usage, and keeps its filters in the address", async () => {
    [id] = await Promise.all([box.newSession(["--name", "main"]), box.newSession(["--name", "other"])]);
    await box.say("cost 1.25 ; echo first", ["-s", "main"]);
    await see("$1.25", page.getByRole("row", { name: /main/ }));
    await see("15 in 14 days", region("Usage"));
    await page.getByLabel("Measure").selectOption("Cost");
    await page.locator("main").press("/");
    await page.keyboard.type("FX mai");
    const names = () => page.locator("tbody a").allInnerTexts();
    await expect.poll(names).toEqual(["main"]);
    expect(new URL(page.url()).search).toBe("?cost=USD&q=FX+mai");
    await page.reload();
    await see("$1.25 in 14 days", region("Usage"));
    expect(await names()).toEqual(["main"]);
    expect(await page.locator(".chart rect[data-series]").count()).toBe(1);
  });

  test("a prompt from the page shows thinking, a plan, tool output, a diff, Markdown and usage", async () => {
    await page.getByRole("link", { name: "main" }).press("Enter");
    await see("first");
    expect(page.url()).toBe(`${tunnel.origin}/sessions/${id}`);
    const call = { sessionUpdate: "tool_call", status: "completed" };
    await send(
      "think a **quiet** thought",
      update({ sessionUpdate: "plan", entries: [{ content: "Look", status: "completed", priority: "low" }] }),
      update({
        ...call,
        toolCallId: "a",
        title: "Test",
        content: [{ type: "content", content: { type: "text", text: "3 passed" } }],
      }),
      update({
        ...call,
        toolCallId: "b",
        title: "Edit",
        content: [{ type: "diff", path: "a.ts", oldText: "same\nold\n", newText: "same\nnew\n" }],
      }),
      "echo It is **done**",
    );
    await see("done", rows("text").locator("strong"));
    await see(/1 of 1 done/, region("Plan"));
    expect(await page.locator(".diff :is(del, ins)").evaluateAll((all) => all.map((line) => line.outerHTML))).toEqual([
      "<del>old</del>",
      "<ins>new</ins>",
    ]);
    expect(await page.locator(".fold-body").count()).toBe(1);
    await press("Test");
    await see("3 passed");
    await page.getByRole("button", { name: /^Thinking/ }).click();
    await see("quiet", rows("thought").locator("strong"));
    await see(/15 tokens · 10 in, 5 out/, rows("end").nth(1));
  });

  test("a queued prompt and the running turn can be cancelled", async () => {
    await send(box.mark("busy"), box.gate("never"));
    await box.marked("busy");
    await send("echo dropped", box.mark("dropped"));
    await send("echo kept", box.mark("kept"));
    await see("2 queued");
    await page.getByRole("button", { name: /^Cancel: echo dropped/ }).click();
    await see("1 queued");
    await press("Cancel turn");
    await see("kept");
    await see("cancelled");
    await box.marked("kept");
    expect(box.ledger()).toEqual(["busy", "kept"]);
  });

  test("a request is denied with its command in view, allowed from the overview with its diff, and a form is filled in", async () => {
    const requestedSchema = {
      type: "object",
      required: ["elements"],
      properties: {
        elements: { type: "string", title: "Name" },
        count: { type: "integer", maximum: 5 },
        tags: { type: "array", items: { type: "string", enum: ["a", "b"] } },
      },
    };
    const steps = [
      askAbout({ title: "Tidy up", kind: "execute", rawInput: { command: "make clean" } }),
      askAbout({
        title: "Change it",
        kind: "edit",
        content: [{ type: "diff", path: box.path("a.txt"), oldText: "x", newText: "y" }],
      }),
      `call elicitation/create ${JSON.stringify({ mode: "form", message: "Who?", requestedSchema })}`,
    ];
    const requestId = await box.enqueue(steps.join(" ; "), ["-s", "main", ...WAIT]);
    await see("$ make clean", page.getByRole("form"));
    await press("Deny");
    await see("reject_once");
    await follow("Overview");
    await see("y", region("Waiting for you").locator("ins"));
    await press("Allow");
    await page.getByLabel("Name").fill("Ada");
    await page.getByLabel("count").fill("9");
    await page.getByLabel("b", { exact: true }).check();
    await press("Answer");
    await see('"count" must be at most 5.');
    await page.getByLabel("count").fill("3");
    await press("Answer");
    await region("Waiting for you").waitFor({ state: "detached" });
    await page.goBack();
    await see("allow_once");
    await see(/Change it: allowed by .*\(dashboard\)/);
    await see("answered");
    expect(await succeeded(box.acpbus(["--format", "json", "wait", requestId]))).toContain(
      '{"elements":"Ada","count":3,"tags":["b"]}',
    );
  });

  test("what an agent says stays text", async () => {
    const html = `<img src=x onerror="document.title='owned'"><script>document.title='owned'</script><style>*{display:none}</style>`;
    const hostile = `${html}\n\n[run](javascript:alert(1)) [data](data:text/html,x) [ours](/api) ![pixel](http://example.test/p.png) a\u202eb &#x202e;c \x1b[2J`;
    await send(
      update({ sessionUpdate: "tool_call", toolCallId: "h", title: `${html}\u202e`, status: "completed" }),
      `echo ${hostile}`,
    );
    const said = rows("text").filter({ hasText: "pixel" });
    expect(await said.innerText()).toBe(`${html}\n\nrun data ours [image: pixel] a\\u202eb \\u202ec ␛[2J`);
    expect(await rows("tool").last().innerText()).toBe(`${html}\\u202e`);
    const active = page.locator(".timeline-row :is(img, script, style, a)");
    expect(await active.evaluateAll((all) => all.map(({ tagName, href, rel }) => [tagName, href, rel]))).toEqual([
      ["A", "http://example.test/p.png", "noopener noreferrer"],
    ]);
    expect(await page.title()).toBe("main · acpbus");

    // The policy is in force, and a breach of it would be noticed here.
    await page.evaluate(() =>
      document.head.append(Object.assign(document.createElement("script"), { text: "document.title = 'owned'" })),
    );
    await expect.poll(() => problems.length).toBe(1);
    expect([problems.pop(), await page.title()]).toEqual([expect.stringContaining("script-src"), "main · acpbus"]);
  });

  test("a delegated turn is linked from its parent, and back", async () => {
    await box.say("run acpbus --format quiet fx prompt -s other echo below", ["-s", "main", "--approve-all"]);
    await follow("other");
    await see("Show the whole session");
    await see("below", rows("text"));
    await rows("prompt").getByRole("link", { name: "main" }).click();
    await page.getByRole("heading", { name: "main" }).waitFor();
  });

  test("the supervision tree shows a restart and its cause", async () => {
    await follow("Supervision");
    const keeper = page.locator("li li").filter({ has: page.getByRole("link", { name: "main" }) });
    await see("adapter", keeper);
    box.kill("server");
    await see(/^1 restart \S/, page.locator(".trouble"));
    await follow("main");
    await see(/exit=0/);
  });

  /** Runs `fault` in the middle of a stream, and compares what the page ends up with to what was stored. */
  async function interrupted(name, fault) {
    const requestId = await box.enqueue(`echo ${name}\n ; stream 190 250`, ["-s", "main"]);
    const stream = rows("text").filter({ hasText: name });
    await see(/\b1\b/, stream);
    await fault();
    await connection("live");
    await send(`echo ${requestId}`);
    await see(requestId);
    const { stdout } = await box.wait(requestId, "text");
    const stored = stdout.match(/^\d+$/gm);
    expect(stored.length).toBeGreaterThan(1);
    expect(await stream.allInnerTexts()).toEqual([`${name}\n${numbers(stored.length)}`.trim()]);
  }

  test("nothing is missed or repeated when the socket drops", () =>
    interrupted("dropped", async () => {
      tunnel.cut();
      await connection("offline");
      await succeeded(box.run(["cancel", "-s", "main"]));
      tunnel.isCut = false;
    }));

  test("nor when the supervisor is killed", () =>
    interrupted("killed", async () => {
      box.kill("supervisor", "server");
      await see(/The turn was interrupted/);
    }));

  test("nor when it is stopped, which the dashboard does not undo, and started", () =>
    interrupted("halted", async () => {
      await box.stopSupervisor();
      await connection("bus down");
      expect(box.pids("supervisor")).toEqual([]);
      await succeeded(box.acpbus(["supervisor", "start"]));
    }));

  test("a long transcript opens at its end, draws little of itself, and scrolls back to its start", async () => {
    await box.say("mixed 400", ["-s", "other"]);
    await follow("Overview");
    await page.getByRole("link", { name: "other" }).click();
    await see(/mixed done/);
    await page.locator(".timeline-row").and(page.locator('[data-index="2000"] > *')).waitFor();
    expect(await page.locator(".timeline-row").count()).toBeLessThan(60);
    await region("Transcript").press("Home");
    await see("echo below");
    await press("Latest");
    await see(/mixed done/);
  });

  test("the theme follows the system until it is chosen, and no view is wider than a phone", async () => {
    const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await ground();
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await ground()).not.toBe(light);
    await page.getByRole("button", { name: /^Theme: system/ }).click();
    await page.setViewportSize({ width: 360, height: 640 });
    for (const [path, content] of [
      [`/sessions/${id}`, ".timeline-row"],
      ["/", "table"],
      ["/supervision", ".actor"],
    ]) {
      await page.goto(tunnel.origin + path);
      await page.locator(content).first().waitFor();
      const widths = await page.locator("html, main").evaluateAll((all) => all.map(({ scrollWidth }) => scrollWidth));
      expect([await ground(), Math.max(...widths)]).toEqual([light, 360]);
    }
    expect(loaded.filter((url) => url.includes("RunPage"))).toEqual([]);
  });
});
