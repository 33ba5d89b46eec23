import { join } from "node:path";
import { describe, expect } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";

const ask = (box, agent, steps) => box.acpbus(["--format", "quiet", agent, "exec", steps]);
const adapter = (box, origin) => `#!/bin/sh\nORIGIN=${origin} exec ${box.agent}\n`;

/** An `npm` that writes its arguments to the ledger and installs the fixture agent as `program`. */
function standInNpm(box, program) {
  const script = `#!/bin/sh
    echo "$@" >> ${box.path("ledger")}
    [ ! -e ${box.path("offline")} ] || { echo "npm error network is down" >&2; exit 1; }
    while [ "$1" != --prefix ]; do shift; done
    mkdir -p "$2/node_modules/.bin"
    cp ${box.write("adapter", adapter(box, "cache"), 0o755)} "$2/node_modules/.bin/${program}"`;
  box.write(join(box.bin, "npm"), script, 0o755);
}

test("the demo agent answers with no key, and says that it is scripted", async ({ box }) => {
  expect(await succeeded(ask(box, "demo", "echo hello"))).toBe("hello\n");
  expect(await succeeded(box.acpbus(["demo", "exec", "echo hello"]))).toMatch(/^hello$/m);
  expect(await succeeded(ask(box, "demo", "fix the tests"))).toMatch(/scripted/i);
});

test("a demo session remembers across a restart", async ({ box }) => {
  await succeeded(box.acpbus(["demo", "sessions", "new"]));
  await succeeded(box.acpbus(["demo", "remember teal"]));
  await box.stopSupervisor();
  expect(await succeeded(box.acpbus(["--format", "quiet", "DEMO", "recall"]))).toBe("teal\n");
});

describe.for([
  { agent: "codex", program: "codex-acp" },
  { agent: "claude", program: "claude-agent-acp" },
])("$agent", ({ agent, program }) => {
  test("is taken from PATH, with nothing installed", async ({ box }) => {
    standInNpm(box, program);
    box.write(join(box.bin, program), adapter(box, "path"), 0o755);
    expect(await succeeded(ask(box, agent, "env ORIGIN"))).toBe("path\n");
    expect(box.ledger()).toEqual([]);
  });

  test("is otherwise installed once, at an exact version, and launched from the cache", async ({ box }) => {
    standInNpm(box, program);
    expect((await box.acpbus([agent, "sessions", "new"])).stderr).toMatch(/installing .*once/);
    expect(await succeeded(box.acpbus(["--format", "quiet", agent, "env ORIGIN"]))).toBe("cache\n");
    expect(await succeeded(ask(box, agent, "env ORIGIN"))).toBe("cache\n");
    expect(box.ledger()).toEqual([
      expect.stringMatching(new RegExp(`${box.state}/cache/.* @agentclientprotocol/${program}@\\d+\\.\\d+\\.\\d+$`)),
    ]);
  });
});

test("a failed install says how to do it by hand, and is tried again next time", async ({ box }) => {
  standInNpm(box, "codex-acp");
  box.write("offline");
  expect(await ask(box, "codex", "echo hi")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/network is down.*npm install -g @agentclientprotocol\/codex-acp/),
  });
  await box.spawn(["rm", "offline"]);
  expect(await succeeded(ask(box, "codex", "echo hi"))).toBe("hi\n");
});

test("commands that race to install an adapter all get to use it", async ({ box }) => {
  standInNpm(box, "codex-acp");
  const replies = await Promise.all([1, 2, 3, 4].map(() => succeeded(ask(box, "codex", "env ORIGIN"))));
  expect(replies).toEqual(Array(4).fill("cache\n"));
});
