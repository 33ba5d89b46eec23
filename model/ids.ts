const SESSION_ID = /^[0-9a-f]{16}$/;
const REQUEST_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(_[\w-]+)?$/;

export const isSessionId = (text: string): boolean => SESSION_ID.test(text);

/** A request id has a UUID's shape and begins with its session's id, so it can be found with no index. */
export function requestIdOf(sessionId: string, sixteenHexDigits: string): string {
  return `${sessionId}${sixteenHexDigits}`.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export function sessionIdOf(requestId: string): string | undefined {
  return REQUEST_ID.test(requestId) ? requestId.replaceAll("-", "").slice(0, 16) : undefined;
}

export const MAX_LABEL_BYTES = 256;

/** Carries a library caller's own id for a request, which need be neither unique nor safe in a subject. */
export const labelled = (requestId: string, label: string): string =>
  `${requestId}_${Buffer.from(label).toString("base64url")}`;

/** The id that the request's sender knows it by. */
export function publicId(requestId: string): string {
  const at = requestId.indexOf("_");
  return at < 0 ? requestId : Buffer.from(requestId.slice(at + 1), "base64url").toString();
}
