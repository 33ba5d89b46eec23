// Installs the development dependencies if they are missing, so that `npm start`, `npm test` and an install from a
// git URL each work on a fresh clone.
import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";

if (!existsSync("node_modules/esbuild")) {
  const flags = ["--global=false", "--prefix=.", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
  execFileSync(process.execPath, [process.env.npm_execpath, "ci", ...flags], { stdio: ["ignore", 2, 2] });
}

// `npm install --global <git URL>` passes --global on to the install that prepares its temporary clone. That links the
// clone into the global folder, the package is then unpacked through the link, and it is deleted with the clone.
const link = join(process.env.npm_config_global_prefix ?? "", "lib", "node_modules", "acpbus");
const inTemporaryClone = process.env.npm_config_global === "true" && basename(process.cwd()).startsWith("git-clone");
if (inTemporaryClone && existsSync(link) && lstatSync(link).isSymbolicLink() && realpathSync(link) === process.cwd()) {
  unlinkSync(link);
  mkdirSync(link);
}
