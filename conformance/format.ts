// Cases and profiles as acpx writes them. What is marked as added is ours, and is described in docs/conformance.md.
import * as z from "zod/mini";
import { text } from "../model/schemas.ts";

const MAX_WAIT_MS = 3_600_000;

const { optional } = z;
const anyJson = z.unknown();
const count = z.int().check(z.gte(0));
const duration = z.number().check(z.gte(0), z.lte(MAX_WAIT_MS));
const words = z.array(text);
const relativePath = text.check(z.regex(/^(?!\/|(.*\/)?\.\.(\/|$))/, "must stay inside the case's directory"));

const errorPattern = z.strictObject({ codes: optional(z.array(z.int())), message_any: optional(words) });
const outcome = { save_as: optional(text), expect_error: optional(errorPattern), allow_error: optional(errorPattern) };
const turn = { session: anyJson, prompt: z.array(anyJson) };
const message = { method: text, params: optional(anyJson) };
const updateFilter = { from: optional(text), kinds: optional(words), match: optional(anyJson) };

const step = <const Action extends string, Shape extends z.core.$ZodLooseShape>(action: Action, shape: Shape) =>
  z.strictObject({ action: z.literal(action), ...shape });
const check = <const Type extends string, Shape extends z.core.$ZodLooseShape>(type: Type, shape: Shape) =>
  z.strictObject({ type: z.literal(type), ...shape });

export const stepSchema = z.discriminatedUnion("action", [
  step("new_session", { cwd: optional(anyJson), ...outcome }),
  step("prompt", { ...turn, ...outcome, suppress_console_error: optional(z.boolean()) }),
  step("prompt_background", { ...turn, save_as: text }),
  step("await_background", { from: text, ...outcome }),
  step("cancel", { session: anyJson, expect_error: optional(errorPattern) }),
  step("sleep", { ms: duration }),
  // Added.
  step("request", { ...message, ...outcome }),
  step("notify", message),
  step("send_line", { line: z.string(), ...outcome }),
  step("cancel_request", { from: text }),
  step("await_update", { kinds: updateFilter.kinds, match: updateFilter.match }),
  step("list_sessions", { cwd: optional(anyJson), save_as: text }),
  step("choose_option", { from: text, save_as: text }),
  step("restart", {}),
  step("close_stdin", {}),
]);

export const checkSchema = z.discriminatedUnion("type", [
  check("initialize_protocol_version_number", {}),
  check("saved_non_empty_string", { key: text }),
  check("saved_error_present", { key: text }),
  check("saved_stop_reason_in", { key: text, values: words }),
  check("updates_count_at_least", { min: count, ...updateFilter }),
  check("updates_all_session", { session: anyJson, ...updateFilter }),
  check("updates_text_includes", { text: z.string(), ...updateFilter }),
  check("updates_session_update_includes", { values: words, ...updateFilter }),
  check("filesystem_operation", {
    method: z.enum(["read_text_file", "write_text_file"]),
    session: anyJson,
    path: text,
    content: optional(z.string()),
    outcome: z.discriminatedUnion("type", [
      check("success", { content_includes: optional(z.string()) }),
      check("error", { code: z.int() }),
    ]),
  }),
  // Added.
  check("updates_count_at_most", { max: count, ...updateFilter }),
  check("saved_matches", { key: text, match: anyJson }),
  check("saved_differs", { key: text, value: anyJson }),
  check("file_includes", { path: relativePath, text: z.string() }),
  check("client_refused", {}),
  check("one_response_each", {}),
  check("stdout_clean", {}),
  check("frames_valid", {}),
]);

export const CASE_PERMISSION_MODES = ["approve-all", "deny-all"] as const;

export const caseSchema = z.strictObject({
  id: text,
  title: optional(z.string()),
  profile: optional(z.string()),
  description: optional(z.string()),
  permission_mode: optional(z.enum(CASE_PERMISSION_MODES)),
  steps: optional(z.array(stepSchema)),
  checks: optional(z.array(checkSchema)),
  timeouts: optional(
    z.strictObject({
      request_timeout_ms: optional(duration),
      update_timeout_ms: optional(duration),
      settle_timeout_ms: optional(duration),
    }),
  ),
  // Added.
  spec: optional(text),
  protocol: optional(z.literal([1, 2])),
  scripted: optional(z.boolean()),
  capabilities: optional(words),
  files: optional(z.record(relativePath, z.string())),
});

export const caseListSchema = z.array(caseSchema);

export const profileSchema = z.strictObject({
  id: text,
  version: optional(z.string()),
  status: optional(z.string()),
  description: optional(z.string()),
  required_cases: words,
  optional_cases: optional(words),
});

export type Case = z.infer<typeof caseSchema>;
export type Step = z.infer<typeof stepSchema>;
export type Check = z.infer<typeof checkSchema>;
export type Profile = z.infer<typeof profileSchema>;
export type ErrorPattern = z.infer<typeof errorPattern>;
export type CasePermissionMode = (typeof CASE_PERMISSION_MODES)[number];
export type Protocol = 1 | 2;
