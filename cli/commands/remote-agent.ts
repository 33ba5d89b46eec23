import { messageOf } from "../../model/errors.ts";
import { REMOTE_AGENT_VARIABLE, type RemoteAgent } from "../../model/remote-agent.ts";
import { bridge } from "../../transport/acp/bridge.ts";
import type { Context } from "../context.ts";

export async function remoteAgent({ output }: Context): Promise<number | void> {
  try {
    await bridge(JSON.parse(process.env[REMOTE_AGENT_VARIABLE]!) as RemoteAgent);
  } catch (error) {
    output.stderr(`${messageOf(error)}\n`);
    return 1;
  }
}
