export const STREAMS = { inbox: "INBOX", log: "LOG", index: "KV_INDEX" } as const;
export const INDEX_BUCKET = "INDEX";
export const BODY_BUCKET = "BODIES";

export const subjects = {
  inbox: (home: string, sessionId: string) => `acp.in.${home}.${sessionId}`,
  /** The server's hint that an inbox has a new entry. */
  wake: (home: string, sessionId: string) => `acp.wake.${home}.${sessionId}`,
  log: (sessionId: string) => `acp.log.${sessionId}`,
  /** The server's copy of each record that the log has stored. */
  events: (sessionId: string) => `acp.ev.${sessionId}`,
  index: (key: string) => `$KV.${INDEX_BUCKET}.${key}`,
  supervisor: (host: string, verb: "touch" | "yield" | "tree" | "*") => `acp.host.${host}.${verb}`,
};

export const lastToken = (subject: string): string => subject.slice(subject.lastIndexOf(".") + 1);
