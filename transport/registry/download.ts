import { messageOf, runtimeError } from "../../model/errors.ts";
import { isLoopback } from "../../model/farm/outside-bus.ts";
import { formatBytes } from "../../model/limits.ts";

export interface DownloadLimits {
  bytes: number;
  ms: number;
}

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

/** The body at an address, in chunks. */
export async function* download(address: string, limits: DownloadLimits): AsyncGenerator<Uint8Array> {
  const signal = AbortSignal.timeout(limits.ms);
  try {
    const response = await follow(new URL(address), signal);
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > limits.bytes) throw new Error(`it is larger than the limit of ${formatBytes(limits.bytes)}`);
      yield chunk;
    }
  } catch (error) {
    // fetch says only "fetch failed", and keeps the reason in `cause`.
    const reason = signal.aborted ? `not done after ${limits.ms / 1000} s` : messageOf(Object(error).cause ?? error);
    throw runtimeError(
      "DOWNLOAD_FAILED",
      `Could not download ${withoutSecrets(address)}: ${reason}`,
      "Check the address and your connection. --registry reads another copy of the registry.",
    );
  }
}

export const withoutSecrets = (address: string): string => address.replace(/\/\/[^/]*@/, "//").replace(/[?#].*/s, "");

/** Why an address may not be fetched, if it may not. */
export function objectionTo({ protocol, hostname, username, password }: URL): string | undefined {
  if (username || password) return "an address may not hold a user name or a password";
  if (protocol === "https:" || (protocol === "http:" && isLoopback(hostname))) return undefined;
  return `${protocol}//${hostname} is refused: use https, or plain http on loopback`;
}

/** Follows redirects itself, so that each address is checked before anything is sent to it. */
async function follow(url: URL, signal: AbortSignal, redirects = 0): Promise<Response> {
  const objection = objectionTo(url);
  if (objection) throw new Error(objection);
  const response = await fetch(url, { signal, redirect: "manual" });
  if (response.ok) return response;
  await response.body?.cancel();
  const location = response.headers.get("location");
  if (!location || !REDIRECTS.includes(response.status)) throw new Error(`HTTP ${response.status}`);
  if (redirects === MAX_REDIRECTS) throw new Error(`more than ${MAX_REDIRECTS} redirects`);
  return follow(new URL(location, url), signal, redirects + 1);
}
