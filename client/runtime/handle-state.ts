import type { SessionState } from "../../model/session.ts";
import { isObject, parseJson } from "../../model/wire.ts";
import { AcpRuntimeError } from "./errors.ts";
import type { AcpRuntimeHandle } from "./types.ts";

export const ACPX_BACKEND_ID = "acpx";

const PREFIX = "acpx:v2:";

/** What an in-process handle carries in its `runtimeSessionName`. */
export interface AcpxHandleState {
  name: string;
  agent: string;
  cwd: string;
  mode: "persistent" | "oneshot";
  acpxRecordId?: string;
  backendSessionId?: string;
  agentSessionId?: string;
}

export type Identity = AcpxHandleState & { acpxRecordId: string };

export function encodeAcpxRuntimeHandleState(state: AcpxHandleState): string {
  return PREFIX + Buffer.from(JSON.stringify(state)).toString("base64url");
}

export function decodeAcpxRuntimeHandleState(runtimeSessionName: string): AcpxHandleState | null {
  const text = runtimeSessionName.trim();
  const state = text.startsWith(PREFIX) && parseJson(Buffer.from(text.slice(PREFIX.length), "base64url").toString());
  const isState = isObject(state) && ["name", "agent", "cwd", "mode"].every((key) => typeof state[key] === "string");
  return isState ? (state as unknown as AcpxHandleState) : null;
}

export function handleOf(identity: Identity, { acpSessionId, agentSessionId }: SessionState): AcpRuntimeHandle {
  const { name: sessionKey, cwd, acpxRecordId } = identity;
  const ids = { backendSessionId: acpSessionId, ...(agentSessionId && { agentSessionId }) };
  return {
    sessionKey,
    backend: ACPX_BACKEND_ID,
    runtimeSessionName: encodeAcpxRuntimeHandleState({ ...identity, ...ids }),
    cwd,
    acpxRecordId,
    ...ids,
  };
}

export function identityOf({ runtimeSessionName, acpxRecordId }: AcpRuntimeHandle): Identity {
  const state = decodeAcpxRuntimeHandleState(runtimeSessionName);
  if (!state) throw new AcpRuntimeError("ACP_SESSION_INIT_FAILED", "The handle is not one of this runtime's.");
  return { ...state, acpxRecordId: acpxRecordId ?? state.acpxRecordId ?? state.name };
}
