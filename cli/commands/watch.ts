import { realDirectory } from "../../client/directory.ts";
import { FileWatch } from "../../client/file-watch.ts";
import { Request } from "../../client/request.ts";
import { ERROR_CODES, failureOf } from "../../model/errors.ts";
import { FileGlobs } from "../../model/file-globs.ts";
import { changesBlock, MAX_BUSY_RERUNS, MAX_ECHOES, quotedPath } from "../../model/reruns.ts";
import { numberFlag } from "../arguments.ts";
import type { Context } from "../context.ts";
import { readPrompt } from "../prompt-input.ts";
import { EXIT_INTERRUPTED, showTurn } from "../show-turn.ts";
import { requireDirectory, workFor } from "../work-options.ts";
import { bannerOf } from "./prompt.ts";
import { nearestOrNew } from "./sessions.ts";

const DEFAULT_DEBOUNCE_MS = 300;
const NAMED_PATHS = 10;
/** After these, no later run could do better. */
const FINAL_EXITS: number[] = [EXIT_INTERRUPTED, ERROR_CODES.BUDGET_EXCEEDED.exit, ERROR_CODES.NO_SESSION.exit];

const PASSED_OVER = {
  command: "changed while a command of the agent's was running",
  echo: `still changing with each run after ${MAX_ECHOES} reruns`,
  busy: `in case ${MAX_BUSY_RERUNS} reruns in a row are a loop (save again to go on)`,
};

export async function watch(context: Context): Promise<number | void> {
  const { flags, output } = context;
  const isRemote = flags.on !== undefined;
  requireDirectory(context);
  // With --on, `cwd` is a directory of another host.
  const root = isRemote ? realDirectory() : context.cwd;
  const globs = new FileGlobs(flags.glob ?? [], root);
  const debounceMs = numberFlag(flags, "debounce", { whole: true }) ?? DEFAULT_DEBOUNCE_MS;
  const prompt = await readPrompt(context, context.args);

  let isInTurn = false;
  // During a turn, `showTurn` cancels it first.
  process.on("SIGINT", () => isInTurn || process.exit(EXIT_INTERRUPTED));
  const watcher = new FileWatch({ root, globs, debounceMs, except: realDirectory(context.home.root) });
  const { session } = await nearestOrNew(context);
  const work = await workFor(context, { interactive: true, directory: session.state.spec.cwd });
  session.queueLimit = context.config.values.queueMaxDepth;
  output.banner(bannerOf(session, context.cwd));
  const { files, folders } = watcher.files.size;
  output.banner(`watching ${counted(files, "file")} in ${counted(folders, "folder")} under ${root}`);
  if (files === 0) output.note("no file matches --glob yet, other than those that git ignores");

  const runs = watcher.runs(session, {
    isRemote,
    onPassedOver: ({ why, paths }) => output.note(`passed over, ${PASSED_OVER[why]}: ${listed(paths)}`),
  });
  for await (const changes of runs) {
    if (changes.length > 0) output.banner(`changed: ${listed(changes.map(({ path }) => path))}`);
    const blocks = changes.length > 0 ? [...prompt, changesBlock(changes)] : prompt;
    const submit = () => Request.submit(session, { kind: "prompt", prompt: blocks, ...work });
    isInTurn = true;
    const code = await showTurn(context, submit, { owned: true, sessionId: session.sessionId }).catch((error) => {
      // Whoever stopped it does not want it started again.
      if (failureOf(error).detailCode === "SUPERVISOR_STOPPED") throw error;
      return output.failure(failureOf(error), session.sessionId);
    });
    isInTurn = false;
    if (FINAL_EXITS.includes(code)) return code;
    output.banner("waiting for changes");
  }
}

const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function listed(paths: string[]): string {
  const more = paths.length > NAMED_PATHS ? ` and ${paths.length - NAMED_PATHS} more` : "";
  return `${paths.slice(0, NAMED_PATHS).map(quotedPath).join(", ")}${more}`;
}
