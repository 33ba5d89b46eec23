import { runtimeError, usageError } from "../../model/errors.ts";
import type { Invite } from "../../model/farm/invite.ts";
import { checkedName, type Role } from "../../model/farm/names.ts";
import { hostHome } from "../../model/homes.ts";
import { MAX_MEMBERS } from "../../model/limits.ts";
import { answerCall } from "../../transport/bus/calls.ts";
import { forgetHost, publishMembers, takeCensus } from "../../transport/bus/hosts.ts";
import { lastToken, subjects } from "../../transport/bus/subjects.ts";
import { type Hub, readHub, saveMembership } from "../../transport/farm/membership.ts";
import type { EmbeddedServer } from "../supervisor/embedded-server.ts";
import type { Host } from "../supervisor/host.ts";

export type HubRequest = { verb: "join"; name: string; machine: string } | { verb: "leave" };

/** Keeps the list of a farm's members, and the server's users with it. Each call may be repeated. */
export class HubOffice {
  readonly close: () => void;
  private readonly host: Host;
  private readonly server: EmbeddedServer;

  /** `inTurn` runs one change at a time. */
  constructor(
    host: Host,
    server: EmbeddedServer,
    inTurn: (act: (office: HubOffice) => Promise<void>) => Promise<void>,
  ) {
    [this.host, this.server] = [host, server];
    this.close = host.bus.subscribe({
      subject: subjects.hub("*"),
      onMessage(message) {
        // Only that member may publish there. It must not have us answer on a subject that it could not write itself.
        const id = lastToken(message.subject);
        if (!message.reply?.startsWith(`${subjects.replies(id)}.`)) return;
        void answerCall<HubRequest>(message, (request) =>
          inTurn((office) => (request.verb === "join" ? office.join(id, request) : office.revoke(id))),
        );
      },
    });
  }

  async publish(): Promise<void> {
    const { name, members } = this.hub;
    const listed = members.map(({ id, role, name, since }) => ({ id, role, name, since }));
    await publishMembers(this.host.bus, [{ id: this.host.id, role: "hub", name, since: Date.now() }, ...listed]);
  }

  async invite({ id, role, secret }: { id: string; role: Role; secret: string }): Promise<Invite> {
    const { address, certificate } = this.hub;
    if (this.hub.members.length >= MAX_MEMBERS)
      throw runtimeError(
        "FARM_FULL",
        `The farm has ${MAX_MEMBERS} members and open invites, which is the limit.`,
        "Revoke some.",
      );
    this.save([...this.others(id), { id, role, secret, since: Date.now() }]);
    await this.server.reloadUsers();
    await this.publish();
    return { address, hub: this.host.id, id, role, secret, certificate };
  }

  async revoke(id: string): Promise<void> {
    this.save(this.others(id));
    await this.server.reloadUsers();
    await forgetHost(this.host.bus, hostHome(id));
    await this.publish();
  }

  async join(id: string, { name, machine }: { name: string; machine: string }): Promise<void> {
    checkedName(String(name), "A host's name");
    const member = this.hub.members.find((candidate) => candidate.id === id);
    // Two hosts under one id would take each other's sessions.
    if (!member || (member.name && member.machine !== machine))
      throw usageError(
        `This invite has been used by ${member?.name}.`,
        "Make one for each host with `acpbus farm invite`.",
        "INVITE_USED",
      );
    const { roster } = await takeCensus(this.host.bus);
    if ([this.hub, ...this.others(id)].some((other) => other.name === name) || roster.pools().includes(name))
      throw usageError(
        `The farm already has a host or pool named "${name}".`,
        "Choose another with --name, or revoke that one.",
        "NAME_TAKEN",
      );
    this.save([...this.others(id), { ...member, name, machine: String(machine).slice(0, 64), since: Date.now() }]);
    await this.publish();
  }

  private get hub(): Hub {
    const hub = readHub(this.host.home);
    if (!hub) throw runtimeError("NOT_A_HUB", "The farm has been closed.");
    return hub;
  }

  private others(id: string): Hub["members"] {
    return this.hub.members.filter((member) => member.id !== id);
  }

  private save(members: Hub["members"]): void {
    saveMembership(this.host.home, { ...this.hub, members });
  }
}
