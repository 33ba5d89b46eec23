import { spawnSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test as baseTest, describe, expect, inject } from "vitest";
import { repoRoot } from "../support/tools.ts";
import { Project } from "./project.ts";

const test = baseTest.extend({
  // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern.
  project: async ({}, use) => {
    const project = new Project();
    await use(project);
    project.remove();
  },
});

describe("make-secrets.sh", () => {
  test("keeps the secrets private, and lets a worker read its config and the authority", ({ project }) => {
    project.makeSecrets();
    const mode = (file) => statSync(project.path(file)).mode & 0o777;
    expect([".env", "deploy/tls/server.key"].map(mode)).toEqual([0o600, 0o600]);
    for (const file of ["deploy/tls/ca.pem", "deploy/worker.json"]) expect(mode(file) & 0o004).toBe(0o004);
    expect(readdirSync(project.path("deploy/tls")).sort()).toEqual(["ca.pem", "server.key", "server.pem"]);
  });

  test("names each server in the certificate, and each name that it is given", ({ project }) => {
    project.makeSecrets("bus.example", "192.0.2.7", "2001:db8::7");
    const certificate = new X509Certificate(project.read("deploy/tls/server.pem"));
    const urls = project.services()["worker-1"].environment.ACPBUS_BUS.split(",");
    for (const name of [...urls.map((url) => new URL(url).hostname), "localhost", "bus.example"])
      expect(certificate.checkHost(name)).toBe(name);
    for (const address of ["127.0.0.1", "192.0.2.7", "2001:db8::7"]) expect(certificate.checkIP(address)).toBe(address);
    expect(() => project.makeSecrets("tls://bus.example")).toThrow("is not a host name");
  });

  test("adds to an .env that exists, and changes nothing when it runs again", ({ project }) => {
    writeFileSync(project.path(".env"), "OPENAI_API_KEY=mine");
    project.makeSecrets();
    const [secrets, authority] = [project.secrets, project.read("deploy/tls/ca.pem")];
    const random = expect.stringMatching(/^[\da-f]{64}$/);
    expect(secrets).toEqual({ OPENAI_API_KEY: "mine", ACPBUS_BUS_TOKEN: random, NATS_ROUTE_PASSWORD: random });
    expect(secrets.ACPBUS_BUS_TOKEN).not.toBe(secrets.NATS_ROUTE_PASSWORD);
    project.makeSecrets();
    expect([project.secrets, project.read("deploy/tls/ca.pem")]).toEqual([secrets, authority]);
  });

  test.for([".gitignore", ".dockerignore"])("writes only where %s hides it", (file) => {
    const ignored = readFileSync(join(repoRoot, file), "utf8").replace(/^\/|\/$/gm, "");
    expect(ignored.split("\n")).toEqual(expect.arrayContaining([".env", "deploy/tls"]));
  });
});

test("nats-server accepts secrets that look like numbers, and refuses its config without them", ({ project }) => {
  writeFileSync(project.path(".env"), "ACPBUS_BUS_TOKEN=12e4f0\nNATS_ROUTE_PASSWORD=1234\n");
  project.makeSecrets();
  const config = project.path("nats.conf");
  writeFileSync(config, project.read("deploy/nats.conf").replaceAll("/etc/nats/tls", project.path("deploy/tls")));
  const check = (env) => spawnSync(inject("natsServer").path, ["-t", "--config", config], { env, encoding: "utf8" });
  const { environment } = project.services()["nats-1"];
  expect(check(environment)).toMatchObject({ status: 0 });
  for (const name of ["CLIENT_TOKEN", "ROUTE_PASSWORD"])
    expect(check({ ...environment, [name]: undefined })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(name),
    });
});

const compose = [["docker", "compose"], ["docker-compose"]].find(([file, ...args]) =>
  /version (?!1\.)/.test(spawnSync(file, [...args, "version"], { encoding: "utf8" }).stdout ?? ""),
);

describe.skipIf(!compose)("docker compose config (skipped where Compose is not installed)", () => {
  const config = (project) =>
    spawnSync(compose[0], [...compose.slice(1), "config", "--format", "json"], {
      cwd: project.root,
      env: { PATH: process.env.PATH, HOME: process.env.HOME },
      encoding: "utf8",
    });

  test("passes with the secrets, and publishes ports on loopback only", ({ project }) => {
    project.makeSecrets();
    const { status, stdout, stderr } = config(project);
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    const { services } = JSON.parse(stdout);
    const published = Object.values(services).flatMap(({ ports = [] }) => ports.map(({ host_ip }) => host_ip));
    expect(published).toEqual(["127.0.0.1", "127.0.0.1", "127.0.0.1"]);
    // The plain processes of stack.test.ts get what the containers would.
    for (const [name, { environment, healthcheck }] of Object.entries(project.services()))
      expect(services[name]).toMatchObject({ environment, healthcheck: { test: healthcheck.test } });
  });

  test.for(["ACPBUS_BUS_TOKEN", "NATS_ROUTE_PASSWORD"])("fails without %s", (name, { project }) => {
    project.makeSecrets();
    writeFileSync(project.path(".env"), project.read(".env").replace(new RegExp(`^${name}=.*\n`, "m"), ""));
    const { status, stderr } = config(project);
    expect(status).not.toBe(0);
    expect(stderr).toMatch(new RegExp(`${name}.*run deploy/make-secrets.sh`));
  });
});
