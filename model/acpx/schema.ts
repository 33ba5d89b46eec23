// What we read of acpx's records and archives. Other keys are passed over.
import * as z from "zod/mini";
import { RECORD_SCHEMA } from "./record.ts";

const maybe = <Schema extends z.ZodMiniType>(schema: Schema) => z.nullish(schema);
const time = z.string().check(z.refine((text) => Number.isFinite(Date.parse(text)), "must be a date"));
const anyObject = z.record(z.string(), z.unknown());
const counts = z.record(z.string(), z.unknown());
const name = z.string().check(z.regex(/\S/));

const message = z.union([
  z.object({ User: z.object({ id: maybe(z.string()), content: z.array(anyObject) }) }),
  z.object({ Agent: z.object({ content: z.array(anyObject), tool_results: maybe(z.record(z.string(), anyObject)) }) }),
  z.string(),
]);

export const recordSchema = z.object({
  schema: z.literal(RECORD_SCHEMA),
  acpx_record_id: name,
  acp_session_id: name,
  agent_session_id: maybe(z.string()),
  agent_command: name,
  agent_argv: maybe(z.array(z.string()).check(z.minLength(1))),
  cwd: z.string(),
  name: maybe(z.string()),
  created_at: time,
  last_used_at: time,
  closed: maybe(z.boolean()),
  closed_at: maybe(time),
  protocol_version: maybe(z.number()),
  agent_capabilities: maybe(anyObject),
  title: maybe(z.string()),
  messages: maybe(z.array(message)),
  cumulative_cost: maybe(z.object({ amount: maybe(z.number()), currency: maybe(z.string()) })),
  request_token_usage: maybe(z.record(z.string(), counts)),
  acpx: maybe(
    z.object({
      desired_mode_id: maybe(z.string()),
      desired_config_options: maybe(z.record(z.string(), z.string())),
      current_mode_id: maybe(z.string()),
      config_options: maybe(z.array(anyObject)),
      session_options: maybe(
        z.object({
          model: maybe(z.string()),
          allowed_tools: maybe(z.array(z.string())),
          max_turns: maybe(z.number()),
          system_prompt: maybe(z.union([z.string(), z.object({ append: z.string() })])),
        }),
      ),
    }),
  ),
});

export const ARCHIVE_VERSION = 1;

export const archiveSchema = z.object({
  format_version: z.literal(ARCHIVE_VERSION),
  exported_at: maybe(z.string()),
  exported_by: maybe(z.string()),
  session: z.object({
    name: maybe(z.string()),
    agent_name: maybe(z.string()),
    cwd_relative: z.string(),
    state: recordSchema,
  }),
  history: z.array(anyObject),
  /** Ours: when each prompt of `history` was sent, which acpx does not keep. */
  prompt_times: maybe(z.array(time)),
});

export type AcpxRecord = z.infer<typeof recordSchema>;
export type Archive = z.infer<typeof archiveSchema>;
