import { Packr } from "msgpackr";
import { runtimeError } from "../../model/errors.ts";
import { MIB } from "../../model/limits.ts";

/** Stored with every inbox entry, log record and index value. */
export const FORMAT_VERSION = 1;

/** Leaves room for headers under NATS's default limit of 1 MiB, so that any cluster can carry our messages. */
export const MAX_PAYLOAD_BYTES = 900 * 1024;

// Plain msgpack maps with no extension types, so that a client in any language can read them.
const packr = new Packr({ useRecords: false, variableMapSize: true, skipValues: [undefined], useToJSON: false });

export function encode(value: object): Buffer {
  const bytes = packr.pack({ v: FORMAT_VERSION, ...value });
  // The packer keeps its largest buffer for reuse.
  if (bytes.length > 4 * MIB) packr.useBuffer(Buffer.allocUnsafeSlow(8192));
  return bytes;
}

/**
 * Whether it is a msgpack map. NATS does not check a request's reply subject against the sender's permissions, so any
 * member can have the server's own JSON answer stored in a stream. Readers pass over such a message.
 */
export const isOurs = ([first = 0]: Uint8Array): boolean => first >> 4 === 0x8 || first === 0xde || first === 0xdf;

export function decode<T>(bytes: Uint8Array): T {
  const { v, ...value } = packr.unpack(bytes) as { v: number };
  if (v === FORMAT_VERSION) return value as T;
  throw runtimeError(
    "FORMAT_UNSUPPORTED",
    `The store holds data in format ${v}, and this acpbus reads format ${FORMAT_VERSION}.`,
    "Upgrade acpbus, then run `acpbus supervisor stop`.",
  );
}
