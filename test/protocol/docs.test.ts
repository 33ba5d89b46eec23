import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { repoRoot } from "../support/tools.ts";

const read = (...path) => readFileSync(join(repoRoot, ...path), "utf8");
const rowsIn = (text) =>
  [...text.matchAll(/^\| `([^`]+)` \| (yes|no|unstable) \| (yes|no|unstable) \| (.+) \|$/gm)].map((row) =>
    row.slice(1),
  );
const page = read("docs/protocol.md");

/** Its methods and update kinds. */
function namesIn(version, file) {
  const { $defs } = JSON.parse(read("node_modules/@agentclientprotocol/sdk/schema", version, file));
  const kinds = ($defs.SessionUpdate.oneOf ?? $defs.SessionUpdate.anyOf).map(
    ({ properties }) => properties.sessionUpdate.const,
  );
  return [...Object.values($defs).map((definition) => definition["x-method"]), ...kinds].filter(Boolean);
}

test("the page has one row for each method and update kind, which says in what versions it is", () => {
  const versions = ["v1", "v2"].map((version) => ({
    stable: namesIn(version, "schema.json"),
    all: namesIn(version, "schema.unstable.json"),
  }));
  const expected = [...new Set(versions.flatMap(({ all }) => all))].map((name) => [
    name,
    ...versions.map(({ stable, all }) => (stable.includes(name) ? "yes" : all.includes(name) ? "unstable" : "no")),
  ]);
  expect(
    rowsIn(page)
      .map((row) => row.slice(0, 3))
      .sort(),
  ).toEqual(expected.sort());
});

test("the rows that say `Never sent` or `Only stored` are exactly those that the code does not name", () => {
  const source = ["actors/agent", "actors/services", "model", "transport/acp", "cli/render"]
    .flatMap((folder) => readdirSync(join(repoRoot, folder), { recursive: true }).map((file) => join(folder, file)))
    .filter((file) => file.endsWith(".ts"))
    .map((file) => read(file))
    .join("");
  const wrong = rowsIn(page).filter(
    ([name, , , does]) => /^(Never sent|Only stored)/.test(does) === source.includes(`"${name}"`),
  );
  expect(wrong).toEqual([]);
});
