import { parseJson } from "../model/wire.ts";
import type { Outcome } from "./runner/run.ts";
import type { Entry } from "./runner/traffic.ts";

/** One case's outcome, with no secret left in it. */
export interface CaseResult extends Omit<Outcome, "transcript"> {
  id: string;
  title: string;
  profile: string;
  rule?: string;
  spec?: string;
  /** A file's path. */
  transcript?: string;
}

export interface RunFacts {
  profileId: string;
  startedAt: string;
  completedAt: string;
  agentCommand: string;
  cwd: string;
  permissionMode: string;
}

export function totalsOf(results: CaseResult[]) {
  const count = (wanted: CaseResult["status"]) => results.filter(({ status }) => status === wanted).length;
  const [passed, failed, skipped] = [count("passed"), count("failed"), count("skipped")];
  return { cases: passed + failed, passed, failed, skipped };
}

/** acpx's report. Skipped cases are kept apart, since its readers take a result that has not passed for a failure. */
export function jsonReport(facts: RunFacts, results: CaseResult[]) {
  return {
    ...facts,
    totals: totalsOf(results),
    results: results
      .filter(({ status }) => status !== "skipped")
      .map(({ id, title, status, durationMs, reason, profile, spec, transcript }) => {
        return { id, title, passed: status === "passed", durationMs, error: reason, profile, spec, transcript };
      }),
    skipped: results
      .filter(({ status }) => status === "skipped")
      .map(({ id, title, reason, profile }) => ({ id, title, reason, profile })),
  };
}

export function junitReport({ agentCommand, startedAt }: RunFacts, results: CaseResult[]): string {
  const suites = [...new Set(results.map(({ profile }) => profile))].flatMap((name) => {
    const own = results.filter(({ profile }) => profile === name);
    return [
      `  <testsuite${attributes({ name, ...junitCounts(own), timestamp: startedAt })}>`,
      ...own.map((result) => `    ${junitCase(result)}`),
      "  </testsuite>",
    ];
  });
  const root = `<testsuites${attributes({ name: `ACP conformance of ${agentCommand}`, ...junitCounts(results) })}>`;
  return ['<?xml version="1.0" encoding="UTF-8"?>', root, ...suites, "</testsuites>", ""].join("\n");
}

/** What a reader needs after a failure's reason. A case that was not tried has no transcript, and broke no rule. */
export const leadsOf = ({ rule, spec, transcript }: CaseResult): string[] =>
  Object.entries({ rule, spec, transcript }).flatMap(([name, value]) =>
    transcript && value ? [`${name}: ${value}`] : [],
  );

/** NDJSON. A line that is a message is given as one, and any other as text. */
export function transcriptText(entries: Entry[], hide: (text: string) => string): string {
  const lines = entries.map(({ ms, from, line, message }) => {
    // Written again, so that a secret has one spelling however the agent escaped it.
    const text = hide(message ? JSON.stringify(message) : line);
    const parsed = message && parseJson(text);
    return `${JSON.stringify({ ms, from, ...(parsed ? { message: parsed } : { text }) })}\n`;
  });
  return lines.join("");
}

function junitCounts(results: CaseResult[]) {
  const { failed, skipped } = totalsOf(results);
  const time = results.reduce((sum, { durationMs }) => sum + durationMs, 0) / 1000;
  return { tests: results.length, failures: failed, errors: 0, skipped, time };
}

function junitCase(result: CaseResult): string {
  const { id, profile, status, durationMs, reason: message = "" } = result;
  const body = {
    passed: "",
    skipped: `<skipped${attributes({ message })}/>`,
    failed: `<failure${attributes({ message })}>${xmlText([message, ...leadsOf(result)].join("\n"))}</failure>`,
  }[status];
  return `<testcase${attributes({ classname: profile, name: id, time: durationMs / 1000 })}>${body}</testcase>`;
}

const attributes = (values: Record<string, string | number>): string =>
  Object.entries(values)
    .map(([name, value]) => ` ${name}="${xmlText(String(value))}"`)
    .join("");

/** XML has no way at all to hold most control characters. */
const xmlText = (text: string): string =>
  text
    .toWellFormed()
    .replaceAll(/[<>&"\n]/g, (character) => `&#${character.charCodeAt(0)};`)
    .replaceAll(/[\p{Cc}\ufffe\uffff]/gu, "\ufffd");
