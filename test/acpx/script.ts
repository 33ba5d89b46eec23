// The commands that must give the same result in acpx and acpbus. A scene runs in one sandbox, in order.
//
// A line holds a command's arguments as a shell reads them. `fx`, the default agent, is the fixture agent; `listing`
// lists its sessions; `guarded` needs auth. `{ until }` waits for a file.
// `$P` is the project. A line that starts with "~" is not compared: it sets the stage.

const json = (...commands) => commands.map((command) => `--format json ${command}`);
const quiet = (...commands) => commands.map((command) => `--format quiet ${command}`);

export const FILES = {
  "a.txt": "alpha\n",
  "prompt.md": "\n  echo from a file \n",
  "blocks.json": JSON.stringify([
    { type: "text", text: "params prompt" },
    { type: "image", mimeType: "image/png", data: "AAAA" },
    { type: "resource_link", uri: "file:///a.txt", name: "a" },
  ]),
  "audio.json": JSON.stringify([{ type: "audio", mimeType: "audio/wav", data: "AAAA" }]),
  "bad-block.json": JSON.stringify([{ type: "image" }]),
  "policy.json": JSON.stringify({ autoApprove: ["edit"], autoDeny: ["search"] }),
  "mcp.json": JSON.stringify({
    mcpServers: [
      { name: "files", command: "files-server", env: [{ name: "ROOT", value: "/srv" }] },
      { type: "http", name: "docs", url: "http://localhost/mcp" },
    ],
  }),
  "sub/b.txt": "beta\n",
  "broken/.acpxrc.json": '{"ttl": "soon"}',
  "locked/.acpxrc.json": '{"disableExec": true}',
};

export const SCENES = {
  "one-shot turns": [
    ...json("fx exec 'think hm ; ask read a.txt ; read $P/a.txt ; echo done'"),
    "--suppress-reads fx exec 'think hm ; ask read a.txt ; read $P/a.txt ; echo done'",
    ...quiet(
      "exec -f prompt.md ' and words'",
      "exec < prompt.md",
      "--cwd sub exec 'cwd ; stop refusal'",
      "exec -f blocks.json",
      "--model large --allowed-tools Read,Grep --max-turns 3 --system-prompt brief exec 'params session ; settings'",
      "--append-system-prompt brief --allowed-tools '' --mcp-config mcp.json exec --config-option model=large 'params session ; settings'",
      "--prompt-retries 1 exec 'flaky 1 ; echo at last'",
    ),
    ...json("--suppress-reads exec 'read $P/a.txt'"),
  ],
  "permissions and auth": [
    ...quiet(
      "--approve-all exec 'ask edit ; write $P/new/b.txt beta ; read $P/new/b.txt ; run echo hi ; shell echo a | wc -l'",
      "--deny-all exec 'ask read'",
      "exec 'ask search ; ask execute'",
      "--deny-all --policy policy.json exec 'ask edit ; ask search'",
      "--non-interactive-permissions fail exec 'ask edit'",
      "--auth-policy fail guarded exec hi",
    ),
    "ACPX_AUTH_FIXTURE_KEY=sesame --format quiet guarded exec 'env FIXTURE_KEY'",
    ...json(`--policy '{"escalate":["edit"]}' exec 'ask edit b.txt'`),
    ...json("--no-fs exec 'read $P/a.txt'", "--approve-all --no-terminal exec 'run true'"),
  ],
  errors: [
    "prompt hi",
    "exec fail",
    ...quiet("prompt hi", "exec 'echo partly ; fail'", "exec ' '", "exec -f bad-block.json"),
    "--format quiet --model huge exec hi 2>/dev/null",
    ...json(
      "--json-strict prompt hi",
      "set-mode plan",
      "sessions show",
      "sessions export --output out.json",
      "exec fail",
      "exec -f audio.json",
      "--timeout 0 exec hi",
      "--approve-all --deny-all exec hi",
      "--agent other fx exec hi",
      "--agent ./missing exec hi",
      "--agent false exec hi",
      "--cwd broken status",
      "--cwd locked exec hi",
    ),
  ],
  "no session yet": [
    ...json("status", "cancel", "sessions list --local", "sessions prune", "config show"),
    ...quiet("status", "cancel"),
    "status",
    "sessions list --local",
  ],
  "a session's life": [
    ...json("sessions new --name work", "sessions ensure --name work"),
    "~prompt -s work 'remember teal ; echo first'",
    ...json("prompt -s work 'think hm ; ask read a.txt ; echo second'", "set-mode plan -s work"),
    ...json("set model large -s work", "status -s work", "cancel -s work"),
    ...quiet("--cwd sub fx -s work 'recall ; settings'", "status -s work", "set-mode default -s work"),
    ...quiet("sessions read work --tail 2", "sessions show work"),
    "set model small -s work",
    "sessions history work --limit 2",
    ...json("sessions history work", "sessions show work", "sessions close work"),
    // The first turn is left out: acpx also starts the agent in it (`warm-start`).
    ...json("sessions watch -s work | tail -n 17"),
    ...json("sessions watch -s work --cursor nonsense", "sessions list --local"),
    ...json("sessions export work --output out.json", "sessions import out.json --name copy"),
    ...quiet("sessions list --local"),
    ...json("sessions prune --dry-run", "sessions prune --older-than 1", "sessions prune --include-history"),
    ...json("sessions import out.json --name copy"),
  ],
  "replacing and cancelling": [
    "sessions ensure",
    "sessions new",
    ...json("prompt --no-wait 'mark $P/started now ; until $P/never'"),
    { until: "started" },
    "cancel",
    ...quiet("sessions close"),
  ],
  "lists and comparisons": [
    ...quiet("listing sessions new"),
    ...json("listing sessions list --filter-cwd .", "compare fx listing 'echo hi'"),
    "listing sessions",
    ...quiet("compare fx ./missing -- echo hi", "--deny-all compare fx 'ask edit'"),
  ],
};
