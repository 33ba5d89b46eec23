// Two library clients for each session, each with a connection of its own, and the CLI now and then.
import { execa } from "execa";
import { AGENT, type Farm, POOL } from "./farm.ts";
import { endingOf, type Prompt } from "./history.ts";
import { WORKERS } from "./network.ts";
import { seeded } from "./random.ts";
import { drained, eventually, sleepUntil } from "./wait.ts";

const POOLED_SESSIONS = 12;
const CLI_SHARE = 0.02;

export class Clients {
  readonly prompts: Prompt[] = [];
  /** By pid, the session of each agent that has answered a prompt. */
  readonly agents = new Map<number, string>();
  private readonly farm: Farm;
  private readonly onError: (where: string, error: Error) => void;
  private senders: { client; session; on: string; name: string; queue: Promise<void> }[] = [];
  private unfinished = 0;

  constructor(farm: Farm, onError: Clients["onError"]) {
    [this.farm, this.onError] = [farm, onError];
  }

  async open() {
    const { connect, work } = this.farm;
    const onError = (error: Error) => this.onError("starting", error);
    const first = await eventually(connect, onError);
    await eventually(async () => {
      const offering = (await first.hosts()).filter(({ offer }) => offer);
      if (offering.length < WORKERS.length) throw new Error(`Only ${offering.length} workers have joined.`);
    });
    await first.close();
    const homes = [...WORKERS, ...Array(POOLED_SESSIONS).fill(POOL)];
    const join = (on: string, index: number) =>
      eventually(async () => {
        const [client, name] = [await connect(), `session${index}`];
        const session = await client.ensureSession({ agent: AGENT, on, cwd: work, name });
        return { client, session, on, name, queue: Promise.resolve() };
      }, onError);
    this.senders = [...(await Promise.all(homes.map(join))), ...(await Promise.all(homes.map(join)))];
  }

  /** Spreads the prompts evenly over the time. A client that is held up sends its own late. */
  async sendAll({ seed, prompts }, began: number, spanMs: number) {
    const random = seeded(seed, "prompts");
    for (let index = 0; index < prompts; index++) {
      await sleepUntil(began + (index * spanMs) / prompts);
      // Turns take a while, so that faults find some running.
      const steps = random.chance(0.05) ? "stream 10 100" : `sleep ${random.between(0, 200)}`;
      this.enqueue(random.pick(this.senders), steps, random.chance(CLI_SHARE));
    }
  }

  /** One more prompt for each session. Whatever was stored without an acknowledgement runs before it. */
  async promptEach() {
    if (!(await drained(() => this.unfinished))) return;
    for (const sender of this.senders.slice(0, this.senders.length / 2)) this.enqueue(sender, "sleep 0", false);
    await drained(() => this.unfinished);
  }

  private enqueue(sender, steps: string, byCli: boolean) {
    this.unfinished++;
    sender.queue = sender.queue.then(async () => {
      const prompt: Prompt = { label: `p${this.prompts.length + 1}`, session: sender.session.id, sent: now() };
      this.prompts.push(prompt);
      const text = `mark ${this.farm.ledger} ${prompt.label} ; ${steps} ; pid`;
      try {
        const turn = await (byCli ? this.sendByCli(sender, text) : sender.session.prompt(text));
        Object.assign(prompt, { acknowledged: now(), requestId: turn.requestId });
        void this.follow(sender.client, prompt, turn.result);
      } catch (error) {
        this.onError(byCli ? "sending by CLI" : "sending", error);
        this.unfinished--;
      }
    });
  }

  private async sendByCli({ on, name }, text: string) {
    const { cli, work } = this.farm;
    const args = ["--on", on, "--cwd", work, "--format", "json", AGENT, "prompt", "-s", name, "--no-wait", text];
    const { failed, stdout, stderr } = await execa(cli.argv[0], [cli.argv[1], ...args], {
      env: cli.env,
      stdin: "ignore",
      reject: false,
    });
    if (failed) throw new Error(`${stdout} ${stderr}`.trim());
    return { requestId: JSON.parse(stdout).requestId };
  }

  private async follow(client, prompt: Prompt, following?: Promise<unknown>) {
    const onError = (error: Error) => {
      following = undefined;
      this.onError("following", error);
    };
    const attach = async () => (await client.turn(prompt.requestId)).result;
    const result = await eventually(() => following ?? attach(), onError).catch(onError);
    this.unfinished--;
    if (!result) return;
    prompt.told = endingOf(result);
    if (prompt.told === "completed") this.agents.set(Number(result.text.split("\n").at(-1)), prompt.session);
  }
}

/** Finer than `Date.now()`, so that a client's next prompt is always sent after the last was acknowledged. */
const now = () => performance.timeOrigin + performance.now();
