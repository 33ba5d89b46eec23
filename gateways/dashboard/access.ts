import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";

const newKey = () => randomBytes(24).toString("base64url");
const digest = (text: string) => createHash("sha256").update(text).digest();
const same = (a: string, b: string) => timingSafeEqual(digest(a), digest(b));

/** Who may talk to one run of the dashboard. */
export class Access {
  readonly key = newKey();
  /** For the browser that we open, whose command line other users can read. It works once. */
  ticket?: string = newKey();

  /** A foreign Host is a rebound name, and a foreign Origin another site. The port may differ, as through a tunnel. */
  isOurs({ headers: { host = "", origin } }: IncomingMessage): boolean {
    return (
      /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/.test(host) && (origin === undefined || origin === `http://${host}`)
    );
  }

  /** For a plain request, by which a page learns why its socket was refused. */
  knows({ headers }: IncomingMessage): boolean {
    return same(headers.authorization ?? "", `Bearer ${this.key}`);
  }

  admits({ headers }: IncomingMessage): boolean {
    const offered = /(?:^|,)\s*key\.([\w-]+)/.exec(headers["sec-websocket-protocol"] ?? "")?.[1] ?? "";
    if (this.ticket === undefined || !same(offered, this.ticket)) return same(offered, this.key);
    this.ticket = undefined;
    return true;
  }
}
