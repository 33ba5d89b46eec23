import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { shellWords, succeeded } from "../support/sandbox.ts";

export const puppetCommand = [process.execPath, join(import.meta.dirname, "puppet.mjs")];

/** Makes puppet.mjs the sandbox's agent. */
export function usePuppet(box, responses = {}) {
  box.agentCommand = puppetCommand;
  box.env.PUPPET = JSON.stringify(responses);
}

export const chunk = (text, rest) => ({
  sessionUpdate: "agent_message_chunk",
  content: { type: "text", text },
  ...rest,
});

/** A puppet's prompt: it asks permission for `toolCall`, offering `{ optionId: kind }`. */
export function asking(toolCall, kinds) {
  const options = Object.entries(kinds).map(([optionId, kind]) => ({ optionId, name: optionId, kind }));
  const params = { toolCall: { toolCallId: "call", title: "edit it", ...toolCall }, options };
  return JSON.stringify({ requests: [["session/request_permission", params]] });
}

/** Puts the sandbox's agent on PATH as `program`, after any lines of shell. */
export function standIn(box, program, before = "") {
  return box.write(join(box.bin, program), `#!/bin/sh\n${before}\nexec ${shellWords(box.agentCommand)} "$@"\n`, 0o755);
}

/** The JSON that a successful command printed. */
export const parsed = async (running) => JSON.parse(await succeeded(running));

/** The contents of every file under a folder, by relative path. */
export function filesUnder(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [path.slice(folder.length + 1), readFileSync(path, "latin1")]));
}

/** Makes the project a git repository with one commit. Gives a function that runs git in it, or in `cwd`. */
export async function makeRepository(box) {
  box.write(join(box.home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
  const git = async (args, cwd) => (await succeeded(box.spawn(["git", ...args], { cwd }))).trimEnd();
  box.write("tracked.txt", "committed\n");
  box.write("sub/inner.txt", "inner\n");
  box.write(".gitignore", "*.log\n");
  for (const args of ["init -q", "add .", "commit -qm first"]) await git(args.split(" "));
  return git;
}
