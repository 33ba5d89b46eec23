import { readFileSync } from "node:fs";
import { join } from "node:path";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { describe, expect } from "vitest";
import { STREAMS } from "../../transport/bus/subjects.ts";
import { jsonError, succeeded, test } from "../support/sandbox.ts";
import { newAuthority, newNkey, newOperator } from "./outside-credentials.ts";
import { mockServer, outsideServer } from "./outside-server.ts";

const SECRET = "s3cret/with@odd:signs";
const IN_URL = encodeURIComponent(SECRET);
/** Both spellings start with it. */
const ANY_SECRET = "s3cret";
/** A client keeps trying a bus that does not answer for 10 s. A refusal must not wait for that. */
const QUICK_MS = 8000;

const hosts = (box, flags = [], env = {}) => box.acpbus([...flags, "--format", "json", "hosts"], { env });

/** Listing the hosts makes the streams and reads one, so it needs a connection that really works. */
async function expectAccepted(box, flags?, env?) {
  expect(JSON.parse(await succeeded(hosts(box, flags, env)))).toEqual([]);
}

async function refusal(box, flags?, env?) {
  const started = performance.now();
  const result = await hosts(box, flags, env);
  expect(result.code).toBeGreaterThan(0);
  expect(performance.now() - started, result.stdout).toBeLessThan(QUICK_MS);
  expect(result.stdout + result.stderr).not.toContain(ANY_SECRET);
  const { message, data } = jsonError(result);
  return `${data.detailCode}: ${message}`;
}

const tlsOf = ({ cert, key }, more = {}) => ({ tls: { cert_file: cert, key_file: key, ...more } });

describe("credentials", () => {
  test("a token works from the URL, a variable or the config, and a wrong one is refused", async ({ box }) => {
    const url = await outsideServer({ authorization: { token: SECRET } });
    await expectAccepted(box, ["--bus", `nats://${IN_URL}@${url}`]);
    await expectAccepted(box, [], { ACPBUS_BUS: url, ACPBUS_BUS_TOKEN: SECRET });
    expect(await refusal(box, ["--bus", url])).toMatch(/^BUS_UNAUTHORIZED/);
    expect(await refusal(box, ["--bus", `nats://${IN_URL}x@${url}`])).toMatch(/^BUS_UNAUTHORIZED/);
    box.writeConfig({ bus: { url, token: SECRET } });
    await expectAccepted(box);
  });

  test("a user and password work from the same three places, and a wrong password is refused", async ({ box }) => {
    const url = await outsideServer({ authorization: { user: "ann", password: SECRET } });
    await expectAccepted(box, ["--bus", `nats://ann:${IN_URL}@${url}`]);
    await expectAccepted(box, ["--bus", url], { ACPBUS_BUS_USER: "ann", ACPBUS_BUS_PASSWORD: SECRET });
    box.writeConfig({ bus: { url, user: "ann", password: SECRET } });
    await expectAccepted(box);
    expect(await refusal(box, [], { ACPBUS_BUS_PASSWORD: `${SECRET}x` })).toMatch(/^BUS_UNAUTHORIZED/);
  });

  test("an nkey works from a file beside the config, and another key or a damaged one is refused", async ({ box }) => {
    const { publicKey, seed } = newNkey();
    const url = await outsideServer({ authorization: { users: [{ nkey: publicKey }] } });
    box.writeConfig({ bus: { url, nkey: "user.nk" } });
    box.write(join(box.state, "user.nk"), `${seed}\n`);
    await expectAccepted(box);
    const using = (text) => refusal(box, [], { ACPBUS_BUS_NKEY: box.write("other.nk", text) });
    expect(await using(newNkey().seed)).toMatch(/^BUS_UNAUTHORIZED/);
    expect(await using(publicKey)).toContain("other.nk holds no usable credential");
    expect(await using(`SU${"A".repeat(56)}`)).toContain("other.nk");
  });

  test("a .creds file works in operator mode, and another operator's or half of one is refused", async ({ box }) => {
    const { config, creds } = newOperator();
    const flags = ["--bus", await outsideServer(config)];
    const using = (text) => (box.write("user.creds", text), { ACPBUS_BUS_CREDS: "user.creds" });
    await expectAccepted(box, flags, using(creds));
    expect(await refusal(box, flags, using(newOperator().creds))).toMatch(/^BUS_UNAUTHORIZED/);
    expect(await refusal(box, flags, using(creds.split("\n\n")[0]))).toContain("user.creds");
    expect(await refusal(box, flags, { ACPBUS_BUS_CREDS: "absent.creds" })).toContain("absent.creds");
  });

  test("a .creds file with Windows line ends works", async ({ box }) => {
    const { config, creds } = newOperator();
    const ACPBUS_BUS_CREDS = box.write("user.creds", creds.replaceAll("\n", "\r\n"));
    await expectAccepted(box, ["--bus", await outsideServer(config)], { ACPBUS_BUS_CREDS });
  });

  test("the config's token is not sent to a server that the config does not name", async ({ box }) => {
    const [named, other] = [await mockServer(), await mockServer({ version: "2.10.27", jetstream: false })];
    box.writeConfig({ bus: { url: named.address, token: SECRET } });
    await refusal(box, ["--bus", other.address]);
    expect(other.received).toContain("CONNECT");
    expect(other.received).not.toContain(ANY_SECRET);
  });
});

describe("TLS", () => {
  test("a private authority's server is trusted only with that authority's certificate", async ({ box }) => {
    const { ca, issue } = newAuthority(box);
    const flags = ["--bus", `tls://${await outsideServer(tlsOf(issue("server")))}`];
    await expectAccepted(box, flags, { ACPBUS_BUS_CA: ca });
    expect(await refusal(box, flags)).toMatch(/^BUS_UNTRUSTED/);
    expect(await refusal(box, flags, { ACPBUS_BUS_CA: newAuthority(box, "other").ca })).toMatch(/^BUS_UNTRUSTED/);
  });

  test.for(["DNS:elsewhere.invalid", "DNS:localhost"])(
    "a server at 127.0.0.1 is refused if its certificate is for %s",
    async (names, { box }) => {
      const { ca, issue } = newAuthority(box);
      const url = `tls://${await outsideServer(tlsOf(issue("server", names)))}`;
      expect(await refusal(box, ["--bus", url], { ACPBUS_BUS_CA: ca })).toMatch(/^BUS_UNTRUSTED/);
    },
  );

  test("a client certificate works, and the lack of one or a stranger's is named", async ({ box }) => {
    const { ca, issue } = newAuthority(box);
    const url = `tls://${await outsideServer(tlsOf(issue("server"), { ca_file: ca, verify: true }))}`;
    box.writeConfig({ bus: { url, tls: { ca, ...issue("client") } } });
    await expectAccepted(box);
    const { cert, key } = newAuthority(box, "other").issue("client");
    expect(await refusal(box, [], { ACPBUS_BUS_CERT: cert, ACPBUS_BUS_KEY: key })).toMatch(/client certificate/);
    box.writeConfig({ bus: { url, tls: { ca } } });
    expect(await refusal(box)).toMatch(/client certificate/);
  });

  test("a server that shakes hands first is reached with handshakeFirst", async ({ box }) => {
    const { ca, issue } = newAuthority(box);
    const url = `tls://${await outsideServer(tlsOf(issue("server"), { handshake_first: true }))}`;
    box.writeConfig({ bus: { url, tls: { ca, handshakeFirst: true } } });
    await expectAccepted(box);
  });

  test("a tls:// address sends no secret to a server that offers only plain text", async ({ box }) => {
    const mock = await mockServer({ version: "2.10.27", auth_required: true });
    expect(await refusal(box, ["--bus", `tls://${IN_URL}@${mock.address}`])).toMatch(/^BUS_UNTRUSTED/);
    expect(mock).toMatchObject({ connections: 1, received: "" });
  });

  test("plain text off loopback is refused before any server of the list is tried", async ({ box }) => {
    const mock = await mockServer();
    const flags = ["--bus", `nats://${mock.address},nats://${IN_URL}@bus.invalid`];
    expect(await refusal(box, flags)).toMatch(/^BUS_PLAINTEXT: Plain text to bus.invalid:4222 is refused/);
    expect(mock.connections).toBe(0);
  });
});

describe("an unsuitable bus", () => {
  test("a server with no JetStream is refused", async ({ box }) => {
    const url = await outsideServer({ jetstream: false });
    expect(await refusal(box, ["--bus", url])).toMatch(/^BUS_UNSUITABLE: The bus has no JetStream/);
  });

  test("a cluster older than 2.10 is refused before anything is written to it", async ({ box }) => {
    const mock = await mockServer({ version: "2.9.10", cluster: "old" });
    expect(await refusal(box, ["--bus", mock.address])).toMatch(/^BUS_UNSUITABLE: The bus runs nats-server 2.9.10/);
    expect(mock.received).not.toContain("PUB");
  });

  test("replicas on a single server are refused", async ({ box }) => {
    box.writeConfig({ bus: { url: await outsideServer(), replicas: 3 } });
    expect(await refusal(box)).toMatch(/^BUS_UNSUITABLE: .*cannot hold 3 replicas/);
  });
});

describe("sessions with no --on", () => {
  async function loggedSubjects(url) {
    const nats = await connect({ servers: url, token: SECRET });
    const { state } = await (await jetstreamManager(nats)).streams.info(STREAMS.log, { subjects_filter: ">" });
    await nats.close();
    return Object.keys(state.subjects);
  }

  test("a new one is stored on the bus and runs here as its caller, and an older one stays reachable", async ({
    box,
  }) => {
    const url = await outsideServer({ authorization: { token: SECRET } });
    const bus = ["--bus", `nats://${IN_URL}@${url}`];
    const say = (name, text, env?) =>
      succeeded(box.run([...bus, "--format", "quiet", "prompt", "-s", name, text], { env }));
    const older = await box.newSession(["--name", "older"]);
    const env = { COLOUR: "teal" };
    const newer = (await box.json([...bus, "sessions", "new", "--name", "newer"], { env })).acpxRecordId;

    expect(await say("newer", "env COLOUR", env)).toBe("teal\n");
    expect(await say("older", "echo still here")).toBe("still here\n");
    expect(await loggedSubjects(url)).toEqual([expect.stringContaining(newer)]);
    const listed = async (flags) => JSON.stringify(await box.json([...flags, "sessions", "list", "--local"]));
    const all = await listed(bus);
    for (const id of [older, newer]) expect(all).toContain(id);
    expect(readFileSync(join(box.state, "logs", "supervisor.log"), "utf8")).not.toContain(ANY_SECRET);
  });
});

describe("secrets", () => {
  test("`config show` gives the bus's address and none of its credentials", async ({ box }) => {
    for (const bus of [
      `tls://ann:${IN_URL}@bus.invalid`,
      { url: ["tls://bus.invalid"], token: SECRET, user: "ann", password: SECRET },
    ]) {
      box.writeConfig({ bus });
      const shown = await succeeded(box.acpbus(["config", "show"]));
      expect(JSON.parse(shown).bus).toEqual(["bus.invalid:4222"]);
      expect(shown).not.toContain(ANY_SECRET);
    }
  });

  test("a mistake in the address or the config is reported without the secret beside it", async ({ box }) => {
    expect(await refusal(box, ["--bus", `https://ann:${IN_URL}@bus.invalid`])).toMatch(/^BUS_URL_INVALID/);
    expect(await refusal(box, ["--bus", `tls://ann:${SECRET}@bus.invalid`])).toMatch(/^BUS_URL_INVALID/);
    box.writeConfig({ bus: { url: "tls://bus.invalid", token: [SECRET] } });
    expect(await refusal(box)).toContain("bus.token");
    box.write(join(box.state, "config.json"), `{"bus": {"url": "tls://bus.invalid", "token": ${ANY_SECRET}}}`);
    expect(await refusal(box)).toContain("config.json");
  });

  test("a worker with a wrong token exits with an error, and does not log the token", async ({ box }) => {
    const url = await outsideServer({ authorization: { token: "another" } });
    box.writeConfig({ bus: { url, token: SECRET }, offer: { agents: ["demo"], roots: [box.project] } });
    const { code, stdout, stderr } = await box.acpbus(["supervisor", "run"]);
    expect(code).toBe(1);
    for (const text of [stdout + stderr, box.logTail()]) {
      expect(text).toContain("The bus refuses these credentials");
      expect(text).not.toContain(ANY_SECRET);
    }
  });
});
