import { Objm, setSha256Backend } from "@nats-io/obj";
import { runtimeError } from "../../model/errors.ts";
import type { Bus, Link } from "./bus.ts";
import { BODY_BUCKET } from "./subjects.ts";

setSha256Backend("native");

// Inbox entries that are too large for one message, by request id. The bucket is made on first use.
export const bodyBucket = ({ js }: Link, replicas = 1) => new Objm(js).create(BODY_BUCKET, { replicas });

export async function putBody(bus: Bus, name: string, bytes: Uint8Array): Promise<void> {
  await bus.retry(async (link) =>
    (await bodyBucket(link)).putBlob({ name, options: { max_chunk_size: 512 * 1024 } }, bytes),
  );
}

export async function getBody(bus: Bus, name: string): Promise<Uint8Array> {
  const bytes = await bus.retry(async (link) => {
    const download = (await bodyBucket(link)).getBlob(name);
    // A download does not notice that its connection has gone.
    const lost = link.nats.closed().then(() => Promise.reject(new Error("connection lost")));
    return Promise.race([download, lost]);
  });
  if (!bytes) throw runtimeError("BODY_MISSING", "The prompt's body is missing from the store.", "Send it again.");
  return bytes;
}

export async function deleteBody(bus: Bus, name: string): Promise<void> {
  await bus.retry(async (link) => (await bodyBucket(link)).delete(name));
}
