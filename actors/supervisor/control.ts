import { lastToken, subjects } from "../../transport/bus/subjects.ts";
import { answerCall } from "../../transport/bus/calls.ts";
import { encode } from "../../transport/bus/codec.ts";
import { unseal } from "../../transport/bus/seal.ts";
import type { Role } from "../../model/farm/names.ts";
import type { ActorNode } from "../../model/supervision.ts";
import type { Host } from "./host.ts";
import type { Services } from "./services.ts";
import type { Loan } from "./settings.ts";

const verbsOf = (host: Host, services: Services) => ({
  reload: (loan: Loan) => services.reload(loan),
  drain: async (_nothing: object) => host.send({ type: "drain" }),
  metrics: (_nothing: object) => host.metricsText(),
  invite: (member: { id: string; role: Role; secret: string }) => services.asHub((hub) => hub.invite(member)),
  revoke: ({ id }: { id: string }) => services.asHub((hub) => hub.revoke(id)),
});

/** What this host's commands can ask of its supervisor. */
export type Verbs = ReturnType<typeof verbsOf>;

/** Each request that changes something is sealed to the host's key, since on a hub the bus is shared. */
export function answerCommands(host: Host, services: Services, ready: Promise<unknown>, tree: () => ActorNode): void {
  const verbs = verbsOf(host, services);
  host.bus.subscribe({
    subject: subjects.supervisor(host.id, "*"),
    onMessage(message) {
      const verb = lastToken(message.subject);
      if (verb === "touch" || verb === "yield") host.send({ type: verb });
      else if (verb === "tree") message.respond(encode(tree()));
      else if (Object.hasOwn(verbs, verb)) {
        void answerCall<{ sealed: Uint8Array }>(message, async ({ sealed }) => {
          const request = unseal<never>(sealed, host.sealKey, verb);
          await ready;
          return verbs[verb as keyof Verbs](request);
        });
      }
    },
  });
}
