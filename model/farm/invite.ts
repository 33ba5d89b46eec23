import * as z from "zod/mini";
import { usageError } from "../errors.ts";
import { parseJson } from "../wire.ts";
import { parseEndpoint, ROLES } from "./names.ts";

const PREFIX = "acpbus-invite-1.";
const MAX_INVITE_CHARS = 4096;

const hex = (digits: number) => z.string().check(z.regex(new RegExp(`^[0-9a-f]{${digits}}$`)));

const schema = z.object({
  address: z.string().check(z.refine((address) => parseEndpoint(address) !== undefined)),
  /** The hub's host id. */
  hub: hex(16),
  /** The member's id, which is also its user name on the bus. */
  id: hex(16),
  role: z.enum(ROLES),
  secret: hex(64),
});

/** `certificate` is the hub's own, in PEM: the only one that the member will accept. */
export type Invite = z.infer<typeof schema> & { certificate: string };

export function formatInvite({ certificate, ...fields }: Invite): string {
  const der = Buffer.from(certificate.replaceAll(/-----.*?-----/g, ""), "base64");
  const parts = [Buffer.from(JSON.stringify(fields)), der].map((part) => part.toString("base64url"));
  // The last dot shows that nothing was cut off.
  return `${PREFIX}${parts.join(".")}.end`;
}

/** White space is dropped, since mail and chat programs break long lines. The error never repeats the secret. */
export function parseInvite(text: string): Invite {
  const bare = text.length > MAX_INVITE_CHARS ? "" : text.replaceAll(/\s/g, "");
  const [, json = "", der = ""] = (bare.startsWith(PREFIX) && /^[^.]+\.([\w-]+)\.([\w-]+)\.end$/.exec(bare)) || [];
  const { data } = z.safeParse(schema, parseJson(Buffer.from(json, "base64url").toString()));
  if (!data) {
    const hint = `Copy all of what \`acpbus farm invite\` printed, from "${PREFIX}" to ".end".`;
    throw usageError("That is not a whole invite.", hint, "INVITE_INVALID");
  }
  const lines = Buffer.from(der, "base64url")
    .toString("base64")
    .replaceAll(/.{1,64}/g, "$&\n");
  return { ...data, certificate: `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n` };
}
