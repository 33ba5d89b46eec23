import { usageError } from "../errors.ts";

/** A NATS server or cluster that somebody else runs. */
export interface BusSettings {
  /** `tls://host:port`, or on loopback `nats://host:port`. Several are given as a list, or with commas between. */
  url: string | string[];
  /** A `.creds` file. */
  creds?: string;
  /** A file that holds an nkey seed. */
  nkey?: string;
  token?: string;
  user?: string;
  password?: string;
  /** `ca`, `cert` and `key` are files. */
  tls?: { ca?: string; cert?: string; key?: string; handshakeFirst?: boolean };
  /** Default: 3 on a cluster, and 1 on a single server. */
  replicas?: number;
}

/** With `tls` set, a server that does not speak it is refused. */
export type OutsideBus = Omit<BusSettings, "url"> & { servers: string[] };

export const isLoopback = (hostname: string): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
const VARIABLE = "ACPBUS_BUS";

/** The variables that hold the bus's address and credentials. A remote caller's agent gets none of them. */
export const isBusVariable = (name: string): boolean => name.startsWith(VARIABLE);

export const isSameBus = (a?: OutsideBus, b?: OutsideBus): boolean =>
  Boolean(a?.servers.some((server) => b?.servers.includes(server)));

/** `url` is a flag's. The config's credentials are used only for the config's own servers. */
export function chooseBus(
  url: string | undefined,
  env: Record<string, string | undefined>,
  configured?: string | BusSettings,
): OutsideBus | undefined {
  const base = typeof configured === "string" ? { url: configured } : configured;
  const chosen = url ?? (env[VARIABLE] || base?.url);
  if (chosen === undefined) return undefined;
  const known = base ? urlsOf(base.url).map(({ host }) => host) : [];
  const settings = urlsOf(chosen).every(({ host }) => known.includes(host)) ? base : undefined;
  const variables = (...names: string[]) =>
    Object.fromEntries(
      names.map((name) => [name, env[`${VARIABLE}_${name.toUpperCase()}`]]).filter(([, value]) => value),
    );
  const files = variables("ca", "cert", "key");
  const tls = settings?.tls || Object.keys(files).length > 0 ? { ...settings?.tls, ...files } : undefined;
  return checkedBus({ ...settings, ...variables("creds", "nkey", "token", "user", "password"), tls, url: chosen });
}

export function checkedBus({ url, ...settings }: BusSettings): OutsideBus {
  const urls = urlsOf(url);
  const tls = settings.tls ?? (urls.some(({ protocol }) => protocol === "tls:") ? {} : undefined);
  const exposed = urls.find(({ hostname }) => !tls && !isLoopback(hostname));
  if (exposed) {
    const hint = `Use tls://${exposed.host}, with ACPBUS_BUS_CA if the certificate is from a private authority.`;
    throw usageError(`Plain text to ${exposed.host} is refused: it is not on loopback.`, hint, "BUS_PLAINTEXT");
  }
  const { username, password } = urls.find((candidate) => candidate.username) ?? {};
  const [user, secret] = [username, password].map((part) => part && decodeURIComponent(part));
  return {
    ...settings,
    ...(secret ? { user, password: secret } : user && { token: user }),
    tls,
    servers: urls.map(({ host }) => host),
  };
}

function urlsOf(given: string | string[]): URL[] {
  return [given]
    .flat()
    .flatMap((list) => list.split(","))
    .map((text) => {
      const whole = text.includes("://") ? text.trim() : `nats://${text.trim()}`;
      const url = URL.canParse(whole) && !/%(?![\da-f]{2})/i.test(whole) ? new URL(whole) : undefined;
      // The text is not repeated, since it may hold a password.
      if (!url?.hostname || !["nats:", "tls:"].includes(url.protocol) || url.pathname.length > 1)
        throw usageError("The bus's address is not a NATS URL.", "Write it as tls://host:4222.", "BUS_URL_INVALID");
      url.port ||= "4222";
      return url;
    });
}

export function withFiles<T extends Pick<BusSettings, "creds" | "nkey" | "tls">>(
  bus: T,
  locate: (path: string) => string,
): T {
  const { creds, nkey, tls } = bus;
  const at = (path?: string) => path && locate(path);
  return {
    ...bus,
    creds: at(creds),
    nkey: at(nkey),
    tls: tls && { ...tls, ca: at(tls.ca), cert: at(tls.cert), key: at(tls.key) },
  };
}
