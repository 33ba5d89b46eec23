// A run directory in acpx's layout, which may be damaged or still being written.
import { realpath } from "node:fs/promises";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { TimelinePatch } from "../../../model/dashboard/api.ts";
import type { StepView } from "../../../model/dashboard/runs.ts";
import { TraceFold } from "../../../model/dashboard/runs/from-trace.ts";
import { planOf, stringOf } from "../../../model/dashboard/runs/plan.ts";
import { Recording } from "../../../model/dashboard/runs/recording.ts";
import { Timeline } from "../../../model/dashboard/timeline.ts";
import { messageOf, usageError } from "../../../model/errors.ts";
import { formatBytes, MIB } from "../../../model/limits.ts";
import { isObject, isUserMessage, parseJson, type RpcMessage } from "../../../model/wire.ts";
import { patches } from "../sessions.ts";
import { firstText, isMissing, Tail, withFile } from "./files.ts";
import type { Recorder } from "./source.ts";

const SCHEMA = "acpx.flow-run-bundle.v1";
const [MANIFEST, GRAPH, LIVE, TRACE] = ["manifest.json", "flow.json", "projections/live.json", "trace.ndjson"];
const MAX_JSON_BYTES = 16 * MIB;
/** More than a page shows of one text. */
const TEXT_BYTES = MIB / 2;
/** The directory may be on another machine's disk, which sends no word of a change. */
const POLL_MS = 250;

/** Gives the real path of a directory that holds at least the beginnings of a run. */
export async function runDirectoryAt(path: string): Promise<string> {
  const root = await realpath(path);
  const [manifest, trace] = await Promise.allSettled([
    jsonFile(root, MANIFEST)(),
    withFile(root, TRACE, async () => {}),
  ]);
  const schema = manifest.status === "fulfilled" ? stringOf(manifest.value.schema) : undefined;
  if (schema === SCHEMA || (schema === undefined && trace.status === "fulfilled")) return root;
  const reason =
    schema === undefined
      ? messageOf((trace as PromiseRejectedResult).reason)
      : `Its ${MANIFEST} has the schema ${schema}, and only ${SCHEMA} is known.`;
  throw usageError(
    `${path} is not the directory of a flow run. ${reason}`,
    "Name one of the folders in ~/.acpx/flows/runs or ~/.acpbus/flows/runs.",
    "NOT_A_RUN_DIRECTORY",
  );
}

export const directoryRecorder =
  (root: string): Recorder =>
  async (tell, signal) => {
    // A supervisor that takes a run up writes its trace afresh.
    for (;;) await recordUntilReplaced(root, tell, signal);
  };

async function recordUntilReplaced(root: string, tell: (recording: Recording) => void, signal: AbortSignal) {
  const recording = new Recording();
  const fold = new TraceFold(recording, (name) => artifactText(root, name));
  const trace = new Tail(root, TRACE);
  const files = [MANIFEST, GRAPH, LIVE].map((name) => [name, jsonFile(root, name)] as const);
  const reported = <T>(name: string, reading: Promise<T>) =>
    reading.then(
      (value) => (recording.report(name), value),
      (error) => void recording.report(name, messageOf(error)),
    );
  let [damaged, drawn, told]: [number, unknown?, string?] = [0];
  for (; ; await sleep(POLL_MS, undefined, { signal })) {
    const [manifest, graph, live] = await Promise.all(files.map(([name, read]) => reported(name, read())));
    const change = await reported(
      TRACE,
      trace.read((line) => fold.addLine(line) || damaged++),
    );
    if (change === "replaced") return;
    if (damaged > 0) recording.report("lines", `${TRACE} is damaged: ${damaged} of its lines had to be left out.`);
    const isCutShort = trace.isMidLine && change === "same";
    recording.report("end", isCutShort ? `${TRACE} ends in the middle of a line.` : undefined);
    const isRedrawn = graph !== undefined && graph !== drawn;
    if (isRedrawn) recording.plan = planOf((drawn = graph));
    fold.name(manifest);
    fold.addProjection(live);
    fold.name({ runId: basename(root) });
    const head = JSON.stringify(recording.head);
    if (change === "grown" || isRedrawn || head !== told) tell(recording);
    told = head;
  }
}

/** Gives a reader of that file's object, which is the same object for as long as the file is unchanged. */
function jsonFile(root: string, name: string): () => Promise<Record<string, unknown>> {
  let known: { stamp: string; value: unknown } | undefined;
  return () =>
    withFile(root, name, async (file, { size, ino, mtimeMs }) => {
      if (size > MAX_JSON_BYTES) throw new Error(`it is larger than the limit of ${formatBytes(MAX_JSON_BYTES)}`);
      const stamp = `${ino} ${size} ${mtimeMs}`;
      if (known?.stamp !== stamp) known = { stamp, value: parseJson(await firstText(file, size)) };
      if (!isObject(known.value)) throw new Error("it is not a JSON object in UTF-8");
      return known.value;
    });
}

const artifactText = (root: string, name: string) =>
  withFile(root, name, (file, { size }) => firstText(file, Math.min(size, TEXT_BYTES))).catch(
    (error) => `[${messageOf(error)}]`,
  );

/** `where` says which lines of which session are the step's, as far as that is known by now. */
export async function* transcriptOf(
  root: string,
  where: () => NonNullable<StepView["conversation"]>,
  signal: AbortSignal,
): AsyncGenerator<TimelinePatch> {
  const begin = () => ({
    tail: new Tail(root, `sessions/${where().session}/events.ndjson`),
    timeline: new Timeline(),
    // Before the prompt, an agent that loads the session repeats its earlier turns.
    isPrompted: false,
    reached: 0,
  });
  let reading = begin();
  function add(line: unknown) {
    if (!isObject(line) || typeof line.seq !== "number" || !isObject(line.message)) return;
    const [{ first, last = Infinity }, message] = [where(), line.message as RpcMessage];
    if ((reading.reached = line.seq) < first || line.seq > last) return;
    reading.isPrompted ||= isUserMessage(message);
    if (reading.isPrompted) reading.timeline.addMessage(message, { at: Date.parse(stringOf(line.at) ?? "") || 0 });
  }
  for (let isFirst = true; ; isFirst = false) {
    // acpbus writes a run's sessions only when it ends.
    const change = await reading.tail.read(add).catch((error) => (isMissing(error) ? "same" : Promise.reject(error)));
    if (change === "replaced") reading = begin();
    const changed = reading.timeline.takeChanges();
    if (isFirst || changed.length > 0) yield* patches(reading.timeline, changed);
    if (reading.reached >= (where().last ?? Infinity)) return;
    await sleep(POLL_MS, undefined, { signal });
  }
}
