// Credentials of the kinds that an outside cluster's owner hands out.
import { execFileSync } from "node:child_process";
import { nkeys } from "@nats-io/transport-node";

export function newNkey() {
  const pair = nkeys.createUser();
  return { publicKey: pair.getPublicKey(), seed: Buffer.from(pair.getSeed()).toString() };
}

/** A server's config for operator mode, and a user's .creds file for an account with JetStream. */
export function newOperator() {
  const [operator, system, account] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createAccount()];
  const user = newNkey();
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const limits = {
    ...unlimited,
    conn: -1,
    wildcards: true,
    disk_storage: -1,
    mem_storage: -1,
    streams: -1,
    consumer: -1,
  };
  const accountEntry = (pair, claims) => [pair.getPublicKey(), jwt(operator, pair.getPublicKey(), "account", claims)];
  const block = (label, text) => `-----BEGIN ${label}-----\n${text}\n------END ${label}------\n`;
  return {
    config: {
      operator: jwt(operator, operator.getPublicKey(), "operator"),
      system_account: system.getPublicKey(),
      resolver: "MEMORY",
      resolver_preload: Object.fromEntries([accountEntry(system), accountEntry(account, { limits })]),
    },
    creds: [
      block("NATS USER JWT", jwt(account, user.publicKey, "user", unlimited)),
      block("USER NKEY SEED", user.seed),
    ].join("\n"),
  };
}

function jwt(issuer, subject, type, claims = {}) {
  const header = { typ: "JWT", alg: "ed25519-nkey" };
  const body = { iss: issuer.getPublicKey(), sub: subject, name: type, nats: { ...claims, type, version: 2 } };
  const signed = [header, body].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString("base64url")}`;
}

/** A private authority, with its files in the sandbox. `ca`, `cert` and `key` are paths. */
export function newAuthority(box, name = "authority") {
  const config = box.write("openssl.cnf", "[req]\ndistinguished_name = subject\n[subject]\n");
  const make = (subject, ...more) => {
    const [cert, key] = ["pem", "key"].map((ending) => box.path(`${subject}.${ending}`));
    const request = "req -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1".split(" ");
    const files = ["-config", config, "-out", cert, "-keyout", key];
    execFileSync("openssl", [...request, ...files, "-subj", `/CN=${subject}`, ...more], { stdio: "pipe" });
    return { cert, key };
  };
  const own = make(name, "-addext", "basicConstraints=critical,CA:true");
  const issue = (subject, names = "IP:127.0.0.1") =>
    make(`${name}-${subject}`, "-CA", own.cert, "-CAkey", own.key, "-addext", `subjectAltName=${names}`);
  return { ca: own.cert, issue };
}
