// One namespace for each host and one for the bridge between them. This process's own is the clients'.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa, execaSync } from "execa";
import { requireLoopbackOnly } from "../agents/namespace.ts";

export const SERVERS = ["s1", "s2", "s3"];
export const WORKERS = ["w1", "w2", "w3"];
export const CLIENTS = "clients";
const HOSTS = [...SERVERS, ...WORKERS, CLIENTS];

export const addressOf = (host: string) => `10.77.0.${HOSTS.indexOf(host) + 1}`;

/** Tries what a run needs, in namespaces that are gone again at once. */
export function whyNoNetwork(): string | undefined {
  const asRoot = process.getuid?.() === 0 ? [] : ["--map-root-user"];
  const script =
    "ip link add name br0 type bridge && ip link add name v0 type veth peer name v1 && nft add table bridge t";
  const { failed, stderr, shortMessage } = execaSync(
    "unshare",
    [...asRoot, "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", script],
    { env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` }, reject: false },
  );
  return failed ? stderr || shortMessage : undefined;
}

export class Network {
  private readonly folder: string;
  private partitions = 0;

  constructor(folder: string) {
    this.folder = folder;
  }

  async build() {
    // Nothing here may touch a real network.
    await requireLoopbackOnly();
    for (const name of ["bridge", ...HOSTS]) {
      writeFileSync(this.fileOf(name), "");
      if (name === CLIENTS) await execa("mount", ["--bind", `/proc/${process.pid}/ns/net`, this.fileOf(name)]);
      else await execa("unshare", [`--net=${this.fileOf(name)}`, "true"]);
    }
    await this.ip("bridge", ["link add name br0 up type bridge"]);
    for (const host of HOSTS) {
      await this.ip("bridge", [
        `link add name to-${host} up master br0 type veth peer name eth0 netns "${this.fileOf(host)}"`,
      ]);
      await this.ip(host, ["link set lo up", `address add ${addressOf(host)}/24 dev eth0`, "link set eth0 up"]);
    }
  }

  /** `nsenter` becomes the program, so the pid is the program's own. */
  command(host: string, argv: string[]): [string, string[]] {
    return ["nsenter", [`--net=${this.fileOf(host)}`, ...argv]];
  }

  /** Drops packets silently, both ways. Healing gives the number dropped. */
  async partition(host: string, others: string[]): Promise<() => Promise<number>> {
    const table = `table bridge partition${++this.partitions}`;
    const [near, far] = [addressOf(host), `{ ${others.map(addressOf).join(", ")} }`];
    await this.nft(`${table} {
      chain cut {
        type filter hook forward priority 0;
        ip saddr ${near} ip daddr ${far} counter drop
        ip saddr ${far} ip daddr ${near} counter drop
      }
    }`);
    return async () => {
      const { stdout } = await this.nft(`list ${table}`);
      await this.nft(`delete ${table}`);
      return [...stdout.matchAll(/packets (\d+)/g)].reduce((sum, [, packets]) => sum + Number(packets), 0);
    };
  }

  private fileOf(name: string) {
    return join(this.folder, `${name}.netns`);
  }

  private ip(host: string, lines: string[]) {
    return execa(...this.command(host, ["ip", "-batch", "-"]), { input: `${lines.join("\n")}\n` });
  }

  private nft(script: string) {
    return execa(...this.command("bridge", ["nft", script]));
  }
}
