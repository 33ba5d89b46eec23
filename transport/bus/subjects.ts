export const STREAMS = {
  inbox: "INBOX",
  log: "LOG",
  index: "KV_INDEX",
  hosts: "KV_HOSTS",
  bodies: "OBJ_BODIES",
} as const;
export const INDEX_BUCKET = "INDEX";
export const HOSTS_BUCKET = "HOSTS";
export const BODY_BUCKET = "BODIES";

/** `key` is a session's key, as `sessionKey` makes it. */
export const subjects = {
  inbox: (home: string, sessionId: string) => `acp.in.${home}.${sessionId}`,
  /** The server's hint that an inbox has a new entry. */
  wake: (home: string, sessionId: string) => `acp.wake.${home}.${sessionId}`,
  log: (key: string) => `acp.log.${key}`,
  /** The server's copy of each record that the log has stored. */
  events: (key: string) => `acp.ev.${key}`,
  index: (name: string) => `$KV.${INDEX_BUCKET}.${name}`,
  hosts: (name: string) => `$KV.${HOSTS_BUCKET}.${name}`,
  /** The server's copy of each heartbeat that it has stored. */
  beats: (home: string) => `acp.beat.${home}`,
  pulse: (caller: string) => `acp.pulse.${caller}`,
  supervisor: (host: string, verb: string) => `acp.host.${host}.${verb}`,
  /** Asks every host of a farm to publish its actors. */
  rollCall: "acp.roll-call",
  actors: (home: string) => `acp.actors.${home}`,
  /** A member's requests to its hub. */
  hub: (memberId: string) => `acp.hub.${memberId}`,
  /** The prefix of a member's reply subjects. No other member may subscribe to them. */
  replies: (memberId: string) => `_INBOX_${memberId}`,
};

/** On an inbox entry that needs no agent, and so on its hint. */
export const CONTROL_HEADER = "Acp-Control";

export const lastToken = (subject: string): string => subject.slice(subject.lastIndexOf(".") + 1);

/** What follows the first two tokens, as the key in `acp.log.<key>`. */
export const tailOf = (subject: string): string => subject.slice(subject.indexOf(".", subject.indexOf(".") + 1) + 1);
