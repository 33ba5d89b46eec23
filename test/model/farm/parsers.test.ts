import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { afterRecord, formatCursor, parseBusCursor } from "../../../model/bus-events.ts";
import { AcpbusError } from "../../../model/errors.ts";
import { formatInvite, parseInvite } from "../../../model/farm/invite.ts";
import { formatEndpoint, parseEndpoint, ROLES } from "../../../model/farm/names.ts";
import { chooseBus } from "../../../model/farm/outside-bus.ts";
import { sessionKey, sessionOfKey } from "../../../model/homes.ts";

const check = (...args) => fc.assert(fc.property(...args), { seed: 5 });
const hex = (digits) => fc.stringMatching(new RegExp(`^[0-9a-f]{${digits}}$`));
const endpoint = fc.record({
  host: fc.oneof(fc.domain(), fc.ipV4(), fc.ipV6()),
  port: fc.integer({ min: 1, max: 65_535 }),
});
const pem = (bytes) =>
  `-----BEGIN CERTIFICATE-----\n${Buffer.from(bytes)
    .toString("base64")
    .replaceAll(/.{1,64}/g, "$&\n")}-----END CERTIFICATE-----\n`;
const invite = fc.record({
  address: endpoint.map(formatEndpoint),
  hub: hex(16),
  id: hex(16),
  role: fc.constantFrom(...ROLES),
  secret: hex(64),
  certificate: fc.uint8Array({ minLength: 1, maxLength: 500 }).map(pem),
});

describe("an invite", () => {
  test("is one shell word, and survives being wrapped", () =>
    check(invite, fc.integer({ min: 1, max: 100 }), (given, width) => {
      const text = formatInvite(given);
      expect(text).toMatch(/^[\w.-]+$/);
      expect(parseInvite(` ${text.replaceAll(new RegExp(`.{${width}}`, "g"), "$&\r\n")}\n`)).toEqual(given);
    }));

  test("that is cut short anywhere is refused", () =>
    check(invite, fc.nat(), (given, at) => {
      const text = formatInvite(given);
      expect(() => parseInvite(text.slice(0, at % text.length))).toThrow("not a whole invite");
    }));
});

test("addresses, keys and cursors read back as they were written", () => {
  check(endpoint, (given) => void expect(parseEndpoint(formatEndpoint(given))).toEqual(given));
  const home = fc.oneof(
    fc.constant("own"),
    hex(16).map((id) => `host.${id}`),
    fc.constant("pool.ci"),
  );
  check(
    fc.record({ home, id: hex(16) }),
    (session) => void expect(sessionOfKey(sessionKey(session), "own")).toEqual(session),
  );
  const position = fc.oneof(fc.tuple(fc.nat(), fc.nat(9999), fc.nat(9999)), fc.nat().map(afterRecord));
  check(
    fc.dictionary(hex(8), position, { minKeys: 1, maxKeys: 2 }),
    (given) => void expect(parseBusCursor(formatCursor(given))).toEqual(given),
  );
});

test("any other text is taken, or refused as bad usage", () =>
  check(
    fc.oneof(
      fc.string({ unit: "binary" }),
      fc.webUrl().map((url) => url.replace(/^https?/, "tls")),
    ),
    (text) => {
      for (const parse of [parseInvite, parseBusCursor, (url) => chooseBus(url, {})]) {
        try {
          parse(text);
        } catch (error) {
          expect([error instanceof AcpbusError, error.code]).toEqual([true, "USAGE"]);
        }
      }
    },
  ));

describe("an outside bus", () => {
  test.each(["nats://10.0.0.1", "bus.invalid:4222", "nats://127.0.0.1,nats://127.0.0.1.invalid", "nats://[::2]"])(
    "is refused in plain text at %s",
    (url) => expect(() => chooseBus(url, {})).toThrow("Plain text"),
  );

  test("gets the config's credentials only if it is the config's own", () => {
    const configured = { url: ["tls://a.invalid", "tls://b.invalid:4333"], token: "secret" };
    expect(chooseBus("tls://b.invalid:4333", {}, configured)).toMatchObject({
      servers: ["b.invalid:4333"],
      token: "secret",
    });
    expect(chooseBus("tls://c.invalid", {}, configured).token).toBeUndefined();
    expect(chooseBus(undefined, { ACPBUS_BUS: "tls://a.invalid,tls://c.invalid" }, configured).token).toBeUndefined();
  });
});
