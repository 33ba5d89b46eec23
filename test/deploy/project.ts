// A copy of the deployment's files, so that no test makes or reads secrets in the checkout.
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { repoRoot } from "../support/tools.ts";

export class Project {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "acpbus-deploy-")));

  constructor() {
    const filter = (path) => path !== join(repoRoot, "deploy", "tls");
    for (const name of ["docker-compose.yml", "Dockerfile", "deploy"])
      cpSync(join(repoRoot, name), this.path(name), { recursive: true, filter });
  }

  path(...parts) {
    return join(this.root, ...parts);
  }

  read(file) {
    return readFileSync(this.path(file), "utf8");
  }

  makeSecrets(...names) {
    execFileSync(this.path("deploy/make-secrets.sh"), names, { stdio: "pipe" });
  }

  get secrets() {
    return Object.fromEntries([...this.read(".env").matchAll(/^(\w+)=(.*)$/gm)].map((match) => match.slice(1)));
  }

  /** The services, with the variables filled in from .env. */
  services() {
    const { secrets } = this;
    const fill = (_, name, operator, rest) => {
      if (!secrets[name] && operator === "?") throw new Error(`${name} is not set: ${rest}`);
      return secrets[name] || rest;
    };
    const revive = (_, value) => (typeof value === "string" ? value.replace(/\$\{(\w+):([-?])(.*?)\}/g, fill) : value);
    return parse(this.read("docker-compose.yml"), revive, { merge: true }).services;
  }

  /** What the Dockerfile's last stage gives a container. */
  image() {
    const stage = this.read("Dockerfile")
      .split(/^FROM /m)
      .at(-1);
    return {
      command: JSON.parse(/^CMD (.*)/m.exec(stage)[1]),
      workdir: /^WORKDIR (.*)/m.exec(stage)[1],
      environment: Object.fromEntries([...stage.matchAll(/^ENV (\w+)=(.*)/gm)].map((match) => match.slice(1))),
    };
  }

  remove() {
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
