// Runs the services of docker-compose.yml as plain processes. Only what a container would provide is translated:
// mount points become folders, addresses become free ports on loopback, and `hostname` becomes the config's hostName.
import { mkdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { CLUSTERED_SERVER_ENV } from "../support/clustered-server.ts";
import { freePort } from "../support/free-port.ts";
import { Sandbox } from "../support/sandbox.ts";
import { installPrograms } from "./host.ts";

const SERVER_PORTS = [4222, 6222, 8222];

/** One for each service, by name. None is started. */
export async function plainServices(project) {
  const definitions = Object.entries(project.services());
  const addresses = {};
  for (const [name] of definitions.filter(([, { image }]) => image))
    for (const port of SERVER_PORTS) addresses[`${name}:${port}`] = `127.0.0.1:${await freePort()}`;
  return Object.fromEntries(
    definitions.map(([name, definition]) => [name, new PlainService(project, name, definition, addresses)]),
  );
}

/** As `docker compose up --wait` would: each service starts once those that it depends on are healthy. */
export async function up(services) {
  const started = {};
  const start = async (name) => {
    const needs = Object.entries(services[name].definition.depends_on ?? {});
    await Promise.all(
      needs.flatMap(([other, { condition }]) => (condition === "service_healthy" ? healthy(other) : [])),
    );
    services[name].start();
    await vi.waitUntil(() => services[name].isHealthy(), { timeout: 60_000, interval: 200 });
  };
  const healthy = (name) => (started[name] ??= start(name));
  await Promise.all(Object.keys(services).map(healthy));
}

class PlainService {
  readonly box = new Sandbox();
  definition;
  running;
  private readonly command;
  private readonly cwd;
  private readonly translations;

  constructor(project, name, definition, addresses) {
    this.definition = definition;
    this.translations = { ...addresses };
    for (const port of definition.image ? SERVER_PORTS : [])
      for (const own of ["0.0.0.0", "127.0.0.1"]) this.translations[`${own}:${port}`] = addresses[`${name}:${port}`];
    this.mount(project, definition.volumes);
    const image = definition.build ? project.image() : {};
    this.command = definition.command ?? image.command;
    this.cwd = image.workdir && this.translate(image.workdir);
    for (const [variable, value] of Object.entries({ ...image.environment, ...definition.environment }))
      if (value !== null) this.box.env[variable] = this.translate(value);
    if (definition.image) Object.assign(this.box.env, CLUSTERED_SERVER_ENV);
    if (definition.hostname) {
      const config = join(this.box.env.ACPBUS_HOME, "config.json");
      this.box.write(config, JSON.stringify({ ...JSON.parse(readFileSync(config)), hostName: definition.hostname }));
    }
    installPrograms(this.box);
  }

  translate(text) {
    const patterns = Object.keys(this.translations).map((key) => key.replaceAll(".", String.raw`\.`));
    return text.replace(new RegExp(`(${patterns.join("|")})(?![\\w.-])`, "g"), (found) => this.translations[found]);
  }

  /** As `docker compose exec` would. */
  exec(command) {
    return this.box.spawn(
      command.map((word) => this.translate(word)),
      { cwd: this.cwd },
    );
  }

  start() {
    this.running = this.exec(this.command);
  }

  async isHealthy() {
    const [form, ...words] = this.definition.healthcheck.test;
    return (await this.exec(form === "CMD-SHELL" ? ["sh", "-c", ...words] : words)).code === 0;
  }

  async stop(signal = "SIGTERM") {
    this.running?.child.kill(signal);
    return this.running;
  }

  private mount(project, volumes) {
    const files = [];
    for (const [source, target] of volumes.map((volume) => volume.split(":"))) {
      const isVolume = !source.startsWith(".");
      const from = isVolume ? project.path("volumes", source) : project.path(source);
      if (isVolume) mkdirSync(from, { recursive: true });
      // It differs if the target lies inside an earlier mount.
      const inside = this.translate(target);
      if (statSync(from).isFile()) {
        this.translations[target] = inside === target ? join(this.box.root, target) : inside;
        files.push([from, this.translations[target]]);
      } else if (inside === target) this.translations[target] = from;
      else symlinkSync(from, inside);
    }
    for (const [from, to] of files) this.box.write(to, this.translate(readFileSync(from, "utf8")));
  }
}
