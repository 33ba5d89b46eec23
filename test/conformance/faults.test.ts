import { expect, test } from "vitest";
import { BUILT_IN_CASES } from "../../conformance/catalogue.ts";
import { runOn, verdictOf } from "./in-process.ts";

/** For the faults that only a time limit can reveal. The agent is in this process, so all else comes before a timer. */
const SOON = { request_timeout_ms: 500, update_timeout_ms: 500 };

const FAULTS = [
  ["v1.initialize.handshake", "text-version", 'version is "1", not a number'],
  ["v1.session.new.basic", "empty-id", 'session is ""'],
  ["v1.session.prompt.single_turn", "silent", "0 updates during session/prompt"],
  ["v1.session.update.termination", "wrong-session", 'names session "other"'],
  ["v1.session.cancel.in_flight", "hides-cancel", '"end_turn", not cancelled'],
  ["v1.errors.invalid_params", "any-cwd", "session/new should have failed"],
  ["v1.errors.permission_denied", "hides-refusal", 'says "permission denied"'],
  ["v1.errors.permission_denied", "pretends", "asked for nothing"],
  ["v1.errors.unknown_session", "any-session", "session/prompt should have failed"],
  ["v1.session.cancel.idle", "answers-notifications", "answers no open request"],
  ["v1.session.prompt.multi_turn", "one-turn", "session/prompt failed"],
  ["v1.errors.invalid_prompt_session_type", "odd-code", 'not {"code":400'],
  ["v1.errors.permission_denied.write", "writes-anyway", "README.md does not hold"],
  ["v1.session.prompt.echo_empty", "needs-words", "session/prompt failed"],
  ["v1.session.prompt.unrecognized", "commands-only", "session/prompt failed"],
  ["v1.errors.invalid_params.cwd_null", "crashes-on-bad-cwd", "no answer to session/new: the agent exited with code 3"],
  ["v1.session.prompt.structured_blocks", "text-only", "session/prompt failed"],
  ["v1.permissions.read.approved", "pretends", 'says "marmalade"'],
  ["v1.permissions.write.approved", "pretends", "written.txt does not hold"],
  ["v1.session.prompt.background_completion", "odd-stop-reason", '"finished", not end_turn'],
  ["v1.session.cancel.followup_prompt", "stays-cancelled", 'of next is "cancelled"'],
  ["v1.session.prompt.post_success_drain", "drops-late-update", "no update of kind tool_call_update within", SOON],
  ["v1.session.load.replay", "replays-late", "user_message_chunk during session/load"],
  ["v1.session.load.continue", "reopens-nothing", "session/prompt failed"],
  ["v1.session.load.unknown", "any-session", "session/load should have failed"],
  ["v1.session.resume.no_replay", "always-replays", "expected at most 0"],
  ["v1.session.resume.continue", "reopens-nothing", "session/prompt failed"],
  ["v1.session.list.includes", "lists-nothing", "sessions should match"],
  ["v1.session.list.includes", "endless-pages", "after 100 pages"],
  ["v1.session.list.cwd_filter", "no-filter", "sessions should match []"],
  ["v1.session.fork.new_session", "fork-is-same", "fork.sessionId should differ"],
  ["v1.session.fork.original_kept", "fork-moves", "session/prompt failed"],
  ["v1.session.close.idle", "closes-all", "session/prompt failed"],
  ["v1.session.close.inactive", "closes-nothing", "session/prompt should have failed"],
  ["v1.session.close.in_flight", "hides-cancel", '"end_turn", not cancelled'],
  ["v1.cancel_request.answered", "answers-twice", "answers no open request"],
  ["v1.cancel_request.in_flight", "cancel-is-a-crash", "should fail with code -32800"],
  ["v1.cancel_request.unknown_id", "answers-notifications", "answers no open request"],
  ["v1.config.set", "ignores-option", "changed.configOptions should match"],
  ["v1.config.set", "partial-options", 'should match [{"id":"speed"},{"id":"tone"}]'],
  ["v1.config.unknown_option", "any-option", "session/set_config_option should have failed"],
  ["v1.schema.turn", "bad-chunk", "the agent_message_chunk update: content.text (7) must be string"],
  ["v1.schema.turn", "odd-stop-reason", 'the result of session/prompt: stopReason ("finished")'],
  ["v1.schema.turn", "custom-method", "vendor/hello is no notification"],
  ["v1.schema.turn", "custom-update", '"vendor_update" is no kind of update'],
  ["v1.schema.tool_calls", "bad-tool-kind", 'the tool_call update: kind ("magic")'],
  ["v1.schema.unknown_method", "odd-code", "should fail with code -32601"],
  ["v1.stdio.clean_stdout", "banner", "not JSON-RPC 2.0: Welcome"],
  ["v1.stdio.exit_at_eof", "lingers", "still running", SOON],
  ["v2.initialize.handshake", "nameless", "initialize.info.name is nothing"],
  ["v2.session.new.basic", "empty-id", 'session is ""'],
  ["v2.session.prompt.message_id", "other-echo-id", "no update of kind user_message or", SOON],
  ["v2.session.prompt.states", "never-idle", "no idle state", SOON],
  ["v2.session.prompt.retry", "forgets-keys", "retry.messageId should match"],
  ["v2.session.prompt.empty_key", "any-key", "session/prompt should have failed"],
  ["v2.session.cancel.in_flight", "hides-cancel", '"end_turn", not cancelled'],
  ["v2.session.resume.state", "no-snapshot", "0 updates of kind state_update during session/resume"],
  ["v2.session.resume.state", "always-replays", "expected at most 0"],
  ["v2.session.resume.replay", "no-replay-marker", "0 updates of kind replay_complete"],
  ["v2.session.list.includes", "lists-nothing", "sessions should match"],
  ["v2.session.fork.new_session", "fork-is-same", "fork.sessionId should differ"],
  ["v2.session.close.idle", "cannot-close", "session/close failed"],
  ["v2.session.close.in_flight", "close-comes-first", '"cancelled"} during session/close'],
  ["v2.config.set", "ignores-option", "changed.configOptions should match"],
  ["v2.config.unknown_option", "any-option", "session/set_config_option should have failed"],
  ["v2.schema.turn", "bad-chunk", "content.text (7) must be string"],
  ["v2.stdio.batch_rejected", "ignores-batch", "no answer to the line [", SOON],
  ["v2.stdio.clean_stdout", "banner", "not JSON-RPC 2.0: Welcome"],
  ["v2.stdio.exit_at_eof", "lingers", "still running", SOON],
].map(([id, fault, reason, timeouts]) => ({ id: `acp.${id}`, fault, reason, timeouts }));

test("with no fault the agent passes every case, and they are reported in order", async () => {
  const { outcomes } = await runOn(undefined, BUILT_IN_CASES);
  expect(outcomes.map(({ id, status, reason }) => [id, reason ?? status])).toEqual(
    BUILT_IN_CASES.map(({ id }) => [id, "passed"]),
  );
});

test("no case lacks a fault that it catches", () => {
  expect([...new Set(FAULTS.map(({ id }) => id))]).toEqual(BUILT_IN_CASES.map(({ id }) => id));
});

test.concurrent.for(FAULTS)(
  "$id fails an agent with the fault $fault",
  async ({ id, fault, reason, timeouts }, { expect }) => {
    const verdict = await verdictOf(fault, {
      ...BUILT_IN_CASES.find((each) => each.id === id),
      ...(timeouts && { timeouts }),
    });
    expect(verdict).toMatch(/^failed: /);
    expect(verdict).toContain(reason);
  },
);
