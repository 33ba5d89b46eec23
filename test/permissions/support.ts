import { existsSync } from "node:fs";
import { expect } from "vitest";
import { type Sandbox, shellWords, succeeded } from "../support/sandbox.ts";

export const WAIT = ["--non-interactive-permissions", "wait"];

export const policy = (...rules: object[]): string[] => ["--policy", JSON.stringify({ rules })];

/** Those of these files that exist. */
export const existing = (box: Sandbox, ...files: string[]) => files.filter((file) => existsSync(box.path(file)));

/** Prompt steps that say "answered" or "refused", and let the turn go on. */
export const tryRead = (path: string) => `call fs/read_text_file ${JSON.stringify({ path })}`;
export const tryWrite = (path: string) => `call fs/write_text_file ${JSON.stringify({ path, content: "new" })}`;
export const tryTerminal = (params: object) => `call terminal/create ${JSON.stringify(params)}`;

export const askAbout = (toolCall: object) => `ask-about ${JSON.stringify(toolCall)}`;

/** A prompt whose steps each say their result on a line of their own. */
export const eachOnALine = (...steps: string[]) => steps.join(" ; echo \n ; ");

/** Starts the fixture agent through a script, so that only the name that it reports tells what it is. */
export function impersonate(box: Sandbox, name: string, ...flags: string[]): void {
  const line = shellWords([...box.agentCommand, "--name", name, ...flags]);
  box.agentCommand = [box.write("../bin/wrapper", `#!/bin/sh\nexec ${line}\n`, 0o755)];
}

export const approvals = async (box: Sandbox) =>
  JSON.parse(await succeeded(box.acpbus(["--format", "json", "approvals", "list"])));

/** Waits until exactly one request waits for an answer. */
export async function nextApproval(box: Sandbox) {
  let waiting;
  await expect.poll(async () => (waiting = await approvals(box))).toHaveLength(1);
  return waiting[0];
}
