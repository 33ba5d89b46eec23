import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { lines, shellWords, succeeded, test } from "../support/sandbox.ts";

test("every command in the help has help of its own", async ({ box }) => {
  const help = await succeeded(box.acpbus(["--help"]));
  expect(help).toMatch(/^Examples:\n {2}acpbus /m);
  const commands = help.split(/^\w+:$/m)[1].match(/(?<=^ {2})[a-z-]+( [a-z]+)?/gm);
  expect(commands).toEqual(expect.arrayContaining(["prompt", "sessions import", "demo-agent"]));
  for (const command of commands)
    expect(await succeeded(box.acpbus([...command.split(" "), "--help"]))).toMatch(
      new RegExp(`^Usage: acpbus .*${command}`),
    );
  expect(await succeeded(box.acpbus(["compare", "-h"]))).toMatch(/--parallel[^]*Examples:/);
});

test("bash completes agents, commands, flags and their values", async ({ box }) => {
  box.write(join(box.bin, "acpbus"), `#!/bin/sh\nexec ${shellWords(box.command)} "$@"\n`, 0o755);
  box.write("completion.bash", await succeeded(box.acpbus(["completion", "bash"])));
  const complete = async (line) => {
    const words = ["acpbus", ...line.split(" ")];
    const script = `. ./completion.bash; COMP_WORDS=(${shellWords(words)}); COMP_CWORD=${words.length - 1}
      _acpbus; printf '%s\\n' "\${COMPREPLY[@]}"`;
    const { stdout, stderr } = await box.spawn(["bash", "-c", script]);
    expect(stderr).toBe("");
    return lines(stdout);
  };
  expect(await complete("cod")).toEqual(["codex"]);
  expect(await complete("codex sessions e")).toEqual(["ensure", "export"]);
  expect(await complete("compare --para")).toEqual(["--parallel"]);
  expect(await complete("--format ")).toEqual(["text", "json", "quiet", "junit"]);
  expect(await complete("exec -f ")).toEqual([]);
  expect(await complete("--nonsense cod")).toEqual(["codex"]);
});

test("zsh and fish get a script, and another shell exits 2", async ({ box }) => {
  expect(await succeeded(box.acpbus(["completion", "zsh"]))).toContain("compdef _acpbus acpbus");
  expect(await succeeded(box.acpbus(["completion", "fish"]))).toContain("complete -c acpbus");
  expect((await box.acpbus(["completion", "csh"])).code).toBe(2);
});

test("the skill is listed, shown, and installed where agents look for it", async ({ box }) => {
  expect(await succeeded(box.acpbus(["--skill", "list"]))).toMatch(/^acpbus\t\S/);
  const skill = await succeeded(box.acpbus(["--skill", "show"]));
  expect(skill).toMatch(/^---\nname: acpbus\ndescription: .+\n---\n/);
  await succeeded(box.acpbus(["--skill", "install"]));
  await succeeded(box.acpbus(["--skill", "install", "--cwd", "."]));
  for (const folder of [join(box.home, ".claude"), join(box.home, ".agents"), box.path(".claude")])
    expect(readFileSync(join(folder, "skills/acpbus/SKILL.md"), "utf8")).toBe(skill);
});
