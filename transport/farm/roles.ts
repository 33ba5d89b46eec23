import type { Role } from "../../model/farm/names.ts";
import { hostHome } from "../../model/homes.ts";
import { BODY_BUCKET, STREAMS, subjects } from "../bus/subjects.ts";

const api = (verb: string, ...streams: string[]) => streams.map((stream) => `$JS.API.${verb}.${stream}`);

/** Reading a stream in pages or from a named place takes a consumer. */
const consuming = (stream: string) => [
  ...api("STREAM.INFO", stream),
  ...api("STREAM.MSG.GET", stream),
  ...["CREATE", "DURABLE.CREATE", "INFO", "DELETE", "MSG.NEXT"].flatMap((verb) =>
    api(`CONSUMER.${verb}`, `${stream}.>`),
  ),
  ...api("CONSUMER.CREATE", stream),
];

/** The log and index entries of these homes' sessions. The hub's own sessions have no such home. */
const writing = (homes: string[]) =>
  homes.flatMap((home) => [subjects.log(`${home}.>`), subjects.index(`*.${home}.>`)]);

/** What the hub's server lets a member do. Whatever is not listed is refused. */
export function permissionsOf(role: Role, id: string): { publish: string[]; subscribe: string[] } {
  const own = hostHome(id);
  const reader = {
    publish: [
      ...[STREAMS.log, STREAMS.inbox].flatMap(consuming),
      ...api("STREAM.INFO", STREAMS.hosts),
      ...api("STREAM.MSG.GET", STREAMS.hosts),
      ...consuming(STREAMS.index),
      "$JS.ACK.>",
      subjects.hub(id),
      subjects.rollCall,
    ],
    subscribe: [`${subjects.replies(id)}.>`, subjects.events(">"), subjects.actors(">")],
  };
  if (role === "subscriber") return reader;
  const host = [
    ...reader.publish,
    "$JS.API.INFO",
    subjects.hosts(`at.${own}`),
    subjects.actors(own),
    subjects.pulse("*"),
    ...api("STREAM.MSG.DELETE", STREAMS.inbox),
    ...consuming(STREAMS.bodies),
    ...api("STREAM.PURGE", STREAMS.bodies),
    `$O.${BODY_BUCKET}.>`,
    "$JS.FC.>",
  ];
  const operator = [
    ...writing(["host", "pool"]),
    ...["host", "pool"].flatMap((kind) => [subjects.inbox(kind, ">"), subjects.wake(kind, ">")]),
    ...api("STREAM.PURGE", STREAMS.log, STREAMS.index),
  ];
  const worker = [...writing([own, "pool"]), subjects.inbox(own, "*")];
  return {
    publish: [...host, ...(role === "operator" ? operator : worker)],
    subscribe: [
      ...reader.subscribe,
      subjects.wake(own, "*"),
      subjects.wake("pool", ">"),
      subjects.beats(">"),
      subjects.rollCall,
      subjects.pulse("*"),
    ],
  };
}
