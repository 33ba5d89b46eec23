import type { InitializeResponse } from "@agentclientprotocol/sdk";
import { failureOf, runtimeError } from "../../model/errors.ts";
import type { ProtocolVersion } from "../../model/protocol/capabilities.ts";

const UNSUPPORTED_VERSION = -32022;

/** Offers `wanted`, and settles on the other version where that is all that the agent speaks. */
export async function negotiate(
  wanted: ProtocolVersion,
  initialize: (version: ProtocolVersion) => Promise<unknown>,
): Promise<InitializeResponse> {
  const offer = async (version: ProtocolVersion) => (await initialize(version)) as InitializeResponse | null;
  const answer = await offer(wanted).then(
    // An agent that steps down may drop v1's capabilities from a v2 request. One that kept them may refuse a repeat.
    (first) => (wanted === 2 && first?.protocolVersion === 1 ? offer(1).catch(() => first) : first),
    (error) => {
      if (wanted === 1 && failureOf(error).agentError?.code !== UNSUPPORTED_VERSION) throw error;
      return offer(wanted === 1 ? 2 : 1).catch(() => Promise.reject(error));
    },
  );
  if (answer?.protocolVersion === 1 || answer?.protocolVersion === 2) return answer;
  throw runtimeError("PROTOCOL_UNSUPPORTED", `The agent speaks ACP version ${answer?.protocolVersion}, not 1 or 2.`);
}
