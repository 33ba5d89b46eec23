import fc from "fast-check";
import { expect, test } from "vitest";
import { agentEnvironment, launchDifference, numericVariable, redactor } from "../../model/launch.ts";

const work = (caller = {}, options = {}) => ({
  caller: { argv: ["agent"], env: {}, umask: 0o022, mcpServers: [], auth: {}, ...caller },
  options: { fs: true, terminal: true, ttlMs: 0, ...options },
});

test.each([
  ["none", ["_", "PWD", "OLDPWD", "SHLVL", "TERM", "TMUX_PANE", "SSH_TTY", "npm_lifecycle_event"]],
  ["environment", ["PATH", "LANG", "NODE_OPTIONS", "GIT_AUTHOR_NAME"]],
  ["identity", ["OPENAI_API_KEY", "GH_TOKEN", "ANTHROPIC_BASE_URL", "https_proxy", "AWS_PROFILE", "CODEX_HOME"]],
])("the difference is %s when one of %j is changed, set or unset", (difference, names) => {
  for (const name of names) {
    const [one, other] = ["one", "other"].map((value) => work({ env: { [name]: value } }));
    const found = [launchDifference(one, other), launchDifference(one, work()), launchDifference(work(), one)];
    expect(found, name).toEqual([difference, difference, difference]);
  }
});

test.each([
  ["identity", { auth: { key: "secret" } }, {}],
  ["identity", { mcpServers: [{ name: "files" }], argv: ["other"] }, {}],
  ["environment", { argv: ["agent", "--flag"] }, {}],
  ["environment", { umask: 0o077 }, {}],
  ["environment", {}, { terminal: false }],
  ["none", {}, { ttlMs: 5, timeoutMs: 5 }],
])("the difference is %s for the caller %j with the options %j", (difference, caller, options) => {
  expect(launchDifference(work(), work(caller, options))).toBe(difference);
});

test("the order of variables makes no difference", () => {
  expect(launchDifference(work({ env: { A: "1", B: "2" } }), work({ env: { B: "2", A: "1" } }))).toBe("none");
});

test("no secret is left in redacted text, even one that holds another", () => {
  const secret = fc.stringMatching(/^[A-Z$.*]{6,12}$/);
  fc.assert(
    fc.property(secret, secret, (key, more) => {
      const redact = redactor(work({ env: { API_KEY: key, LANG: "english" }, auth: { method: key + more } }));
      expect(redact(`${key} english ${key}${more} ${key}`)).toBe("[redacted] english [redacted] [redacted]");
    }),
    { seed: 1 },
  );
});

test("auth secrets are offered under the names that agents read, and never override the caller's own", () => {
  const env = { ACPBUS_AUTH_OPENAI_API_KEY: "offered", OPENAI_API_KEY: "own" };
  expect(agentEnvironment(work({ env, auth: { "xai.api-key": "configured" } }))).toEqual({
    ...env,
    ACPX_AUTH_OPENAI_API_KEY: "offered",
    XAI_API_KEY: "configured",
    ACPX_AUTH_XAI_API_KEY: "configured",
  });
});

test("a numeric variable is read under either prefix, ours first", () => {
  const envs = [{}, { ACPX_N: "1" }, { ACPX_N: "1", ACPBUS_N: "0" }];
  expect(envs.map((env) => numericVariable(env, "N"))).toEqual([undefined, 1, 0]);
});

test.each(["abc", "-1", "1.5", "1e3"])("a numeric variable may not be %s", (text) => {
  expect(() => numericVariable({ ACPBUS_N: text }, "N")).toThrow("whole number");
});
