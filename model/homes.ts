// A session's home is the bare id of the host that embeds its bus, or on a farm `host.<id>` or `pool.<name>`.
// The kind is a token of its own, so that the server's permissions can match it.

export interface SessionRef {
  home: string;
  id: string;
}

export const hostHome = (hostId: string): string => `host.${hostId}`;
export const poolHome = (name: string): string => `pool.${name}`;
/** These two also take a key. */
export const isFarmHome = (home: string): boolean => home.includes(".");
export const isPool = (home: string): boolean => home.startsWith("pool.");
export const poolOf = (home: string): string | undefined => (isPool(home) ? home.slice("pool.".length) : undefined);

/** Names a session in subjects and keys. A farm's key holds the home, so that a worker can write only its own. */
export const sessionKey = ({ home, id }: SessionRef): string => (isFarmHome(home) ? `${home}.${id}` : id);

export function sessionOfKey(key: string, embeddingHost = ""): SessionRef {
  const dot = key.lastIndexOf(".");
  return { home: dot < 0 ? embeddingHost : key.slice(0, dot), id: key.slice(dot + 1) };
}
