import { usageError } from "../errors.ts";

export const ROLES = ["operator", "worker", "subscriber"] as const;
export type Role = (typeof ROLES)[number];

/** For hosts, pools and durable subscriptions. They become parts of subjects, and are shown in terminals. */
export const NAME = /^[A-Za-z0-9][\w-]{0,62}$/;
export const NAME_RULE = "must be up to 63 letters, digits, - and _, and begin with a letter or digit";

export function checkedName(name: string, what: string): string {
  if (!NAME.test(name)) throw usageError(`${what} ${NAME_RULE}: "${name}" does not.`);
  return name;
}

export const nameOfMachine = (hostname: string): string => /[A-Za-z0-9][\w-]{0,62}/.exec(hostname)?.[0] ?? "host";

export interface Endpoint {
  host: string;
  port: number;
}

/** Reads `HOST:PORT`, where an IPv6 host is in brackets. */
export function parseEndpoint(text: string): Endpoint | undefined {
  const [, name, ipv6, digits] = /^(?:([A-Za-z0-9][\w.-]*)|\[([\da-fA-F:.]+)\]):(\d{1,5})$/.exec(text) ?? [];
  const port = Number(digits);
  return port > 0 && port < 65_536 ? { host: (name ?? ipv6)!, port } : undefined;
}

export const formatEndpoint = ({ host, port }: Endpoint): string =>
  `${host.includes(":") ? `[${host}]` : host}:${port}`;
