import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Suite } from "../../conformance/catalogue.ts";
import type { Case, Protocol } from "../../conformance/format.ts";
import { secretsHider } from "../../conformance/redaction.ts";
import { type CaseResult, jsonReport, junitReport, transcriptText } from "../../conformance/report.ts";
import { agentProcess } from "../../conformance/runner/agent.ts";
import { type Outcome, runCases } from "../../conformance/runner/run.ts";
import { DEMO_AGENT } from "../../model/agents.ts";
import { joinCommandLine } from "../../model/command-line.ts";
import { AcpbusError, messageOf, usageError } from "../../model/errors.ts";
import { numericVariable } from "../../model/launch.ts";
import { MAX_TIMER_MS } from "../../model/limits.ts";
import { isoTime } from "../../model/time.ts";
import { Nursery } from "../../transport/system/nursery.ts";
import { randomId } from "../../transport/system/random.ts";
import { chosenSuites } from "../conformance-files.ts";
import type { Context, NamedAgent } from "../context.ts";
import { listing, resultLines, summaryLine } from "../render/conformance.ts";
import { clipped, inertLine } from "../../model/inert.ts";
import { EXIT_INTERRUPTED } from "../show-turn.ts";
import { requireDirectory, workFor } from "../work-options.ts";

const STARTUP_MS = 60_000;
const MAX_REASON_CHARS = 1000;
const MAX_CONCURRENCY = 6;

export async function conformance(context: Context): Promise<number> {
  const { flags, output } = context;
  const agent = agentToTest(context);
  const suites = chosenSuites(flags, Number(flags.protocol ?? agent.protocol ?? 1) as Protocol);
  if (flags.list) return output.result(listing(suites)).then(() => 0);
  requireDirectory(context);
  for (const flag of ["report", "junit", "transcripts"] as const) requireWritable(flag, flags[flag]);
  if (!context.namesAgent && context.args.length === 0)
    output.banner(
      "No agent is named, so this tests the built-in demo. For yours, give its name or `--agent <command>`.",
    );

  const run = await runSuites(context, agent, suites);
  if (!run) return EXIT_INTERRUPTED;
  const { facts, results } = run;
  const [json, junit] = [jsonReport(facts, results), junitReport(facts, results)];
  if (flags.report !== undefined) writeFileSync(flags.report, `${JSON.stringify(json, null, 2)}\n`);
  if (flags.junit !== undefined) writeFileSync(flags.junit, junit);
  const failed = results.filter(({ status }) => status === "failed").map(({ id }) => id);
  await (flags.format === "junit"
    ? output.write(junit)
    : output.result({ json, text: summaryLine(results), quiet: failed }));
  return failed.length > 0 ? 1 : 0;
}

function agentToTest(context: Context): NamedAgent {
  const [name] = context.args;
  if (context.flags.on !== undefined)
    throw usageError("`conformance` starts the agent on this host, so it takes no --on.", "Run it on that host.");
  if (name !== undefined && context.namesAgent) throw usageError(`Two agents were given. Name ${name} or the other.`);
  return context.namesAgent ? context.agent : context.agentNamed(name ?? DEMO_AGENT);
}

/** Gives nothing if it is interrupted. */
async function runSuites(context: Context, agent: NamedAgent, suites: Suite[]) {
  const { flags, output, cwd } = context;
  const { caller, options } = await workFor(context, { agent });
  const hide = secretsHider(caller!);
  const isDemo = agent.key === DEMO_AGENT && !agent.argv;
  const permissionMode = flags["permission-mode"] ?? (flags["deny-all"] ? "deny-all" : "approve-all");
  const profileOf = new Map(suites.flatMap(({ id, cases }) => cases.map((each) => [each, id] as const)));
  const keep = transcriptKeeper(flags.transcripts);
  const results: CaseResult[] = [];

  function record(testCase: Case, { transcript, reason, ...outcome }: Outcome): void {
    const { id, title = id, description: rule, spec } = testCase;
    const result = {
      ...outcome,
      id,
      title,
      rule,
      spec,
      profile: profileOf.get(testCase)!,
      reason: reason && clipped(hide(reason), MAX_REASON_CHARS),
      transcript: transcript && keep(`${results.length + 1}-${id}`, transcriptText(transcript, hide)),
    };
    const heading = result.profile === results.at(-1)?.profile ? "" : `${inertLine(result.profile)}\n`;
    results.push(result);
    if (output.format === "text" && flags.format !== "junit") process.stdout.write(heading + resultLines(result));
  }

  const signal = stopSignal(flags.timeout === undefined ? undefined : options.timeoutMs);
  const nursery = new Nursery(randomId());
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "acpbus-conformance-")));
  // At exit, since a reader that closes our stdout ends the process at once.
  process.once("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
  const startedAt = isoTime(Date.now());
  try {
    const run = {
      agent: agentProcess(caller!, cwd, nursery),
      scripted: isDemo || flags.scripted === true,
      cwd: flags.cwd === undefined ? undefined : cwd,
      startupMs: Math.min(numericVariable(caller!.env, "STARTUP_TIMEOUT_MS") || STARTUP_MS, MAX_TIMER_MS),
      // Copies of another agent may share a store or a port, and would fail each other's cases.
      concurrency: isDemo && flags.cwd === undefined ? Math.min(availableParallelism() + 1, MAX_CONCURRENCY) : 1,
    };
    await runCases([...profileOf.keys()], { ...run, permissionMode, scratch, signal }, record);
    const facts = {
      profileId: suites.map(({ id }) => id).join(","),
      startedAt,
      completedAt: isoTime(Date.now()),
      agentCommand: joinCommandLine(caller!.argv.map(hide)),
      cwd: run.cwd ?? scratch,
      permissionMode,
    };
    return { facts, results };
  } catch (error) {
    if (error === EXIT_INTERRUPTED) return undefined;
    throw error instanceof AcpbusError ? new AcpbusError({ ...error.failure, message: hide(error.message) }) : error;
  } finally {
    nursery.close();
  }
}

function stopSignal(timeoutMs: number | undefined): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stop.abort(EXIT_INTERRUPTED));
  if (timeoutMs !== undefined) {
    const message = `The cases did not finish within ${timeoutMs / 1000} s.`;
    const hint = "Raise `--timeout`, or choose fewer cases.";
    setTimeout(() => stop.abort(new AcpbusError({ code: "TIMEOUT", origin: "cli", message, hint })), timeoutMs);
  }
  return stop.signal;
}

/** Each run gets a new, private folder at its first failure, so that nothing is overwritten. */
function transcriptKeeper(parent = tmpdir()): (name: string, text: string) => string {
  let folder: string | undefined;
  return (name, text) => {
    folder ??= mkdtempSync(resolve(parent, "acpbus-transcripts-"));
    const file = join(folder, `${name.replaceAll(/[^\w.-]/g, "_").slice(0, 200)}.ndjson`);
    writeFileSync(file, text);
    return file;
  };
}

/** Checked before the run, which can take minutes and cost money. */
function requireWritable(flag: "report" | "junit" | "transcripts", path: string | undefined): void {
  if (path === undefined) return;
  const target = resolve(path);
  const folder = flag === "transcripts" ? target : dirname(target);
  try {
    mkdirSync(folder, { recursive: true });
    accessSync(existsSync(target) ? target : folder, constants.W_OK);
    if (folder !== target && statSync(target, { throwIfNoEntry: false })?.isDirectory())
      throw new Error("it is a directory");
  } catch (error) {
    throw usageError(`Cannot write to ${target}: ${messageOf(error)}`, `Check \`--${flag}\`.`);
  }
}
