import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { runtimeError } from "../../model/errors.ts";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts a caller's environment and secrets to the host's key, for one request only. */
export function seal(secrets: object, hexKey: string, requestId: string): Uint8Array {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, Buffer.from(hexKey, "hex"), nonce).setAAD(Buffer.from(requestId));
  const sealed = [cipher.update(JSON.stringify(secrets)), cipher.final()];
  return Buffer.concat([nonce, cipher.getAuthTag(), ...sealed]);
}

export function unseal<T>(sealed: Uint8Array, hexKey: string, requestId: string): T {
  try {
    const decipher = createDecipheriv(CIPHER, Buffer.from(hexKey, "hex"), sealed.subarray(0, NONCE_BYTES))
      .setAAD(Buffer.from(requestId))
      .setAuthTag(sealed.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    const plain = Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]);
    return JSON.parse(plain.toString()) as T;
  } catch {
    throw runtimeError(
      "SEAL_BROKEN",
      "The request was sealed to a key that this host no longer has.",
      "Send it again.",
    );
  }
}
