import type { ContentBlock } from "@agentclientprotocol/sdk";
import { failureOf } from "../../model/errors.ts";
import { labelled, MAX_LABEL_BYTES } from "../../model/ids.ts";
import { CANCELLED, failed } from "../../model/outcome.ts";
import { turnResult } from "../../model/watch.ts";
import { newRequestId, Request } from "../request.ts";
import { type PermissionHandler, Turn } from "../turn.ts";
import { checkedPrompt } from "../work.ts";
import { AcpRuntimeError } from "./errors.ts";
import { runtimeEvent } from "./events.ts";
import type { RuntimeSession } from "./session.ts";
import type { AcpRuntimeEvent, AcpRuntimeTurn, AcpRuntimeTurnInput } from "./types.ts";

/** Returns at once, as acpx's does. Whatever goes wrong later is in `result`. */
export function startTurn(find: () => Promise<RuntimeSession>, input: AcpRuntimeTurnInput): AcpRuntimeTurn {
  const { requestId, timeoutMs, assertActive } = input;
  if (!requestId || Buffer.byteLength(requestId) > MAX_LABEL_BYTES) {
    throw new AcpRuntimeError("ACP_INVALID_RUNTIME_OPTION", `requestId must be 1 to ${MAX_LABEL_BYTES} bytes long.`);
  }
  const blocks = promptOf(input);
  const cancelled = new AbortController();
  const signal = AbortSignal.any([cancelled.signal, ...(input.signal ? [input.signal] : [])]);
  let onPrompted!: () => void;
  const prompted = new Promise<void>((resolve) => (onPrompted = resolve));
  const session = find();

  const turn = session.then(async (found) => {
    const work = await found.work({
      ...(timeoutMs && { timeoutMs }),
      ...(input.onPermissionRequest && { asks: "all" }),
    });
    const decide = input.onPermissionRequest ?? found.permissionHandler?.();
    const onPermissionRequest: PermissionHandler | undefined =
      decide &&
      (async ({ kind, request }, context) =>
        (await decide({ sessionId: request.sessionId, raw: request, inferredKind: kind }, context))?.outcome);
    if (signal.aborted) return undefined;
    assertActive?.();
    const id = labelled(newRequestId(found.channel), requestId);
    if (assertActive) found.guard?.(id, assertActive);
    const request = await Request.submit(found.channel, { kind: "prompt", prompt: checkedPrompt(blocks), ...work }, id);
    return new Turn(request, { signal, onPermissionRequest, onPrompted });
  });
  const result = turn
    .then(async (started) => {
      const outcome = (await started?.result) ?? CANCELLED;
      await (await session).afterRequest?.("prompt");
      return outcome;
    })
    .catch((error) => failed(failureOf(error)))
    .then(turnResult);
  const promptStarted = Promise.race([
    prompted,
    result.then((ended) =>
      Promise.reject(
        new AcpRuntimeError(
          "ACP_TURN_FAILED",
          "error" in ended ? ended.error.message : "The turn was cancelled before it started.",
        ),
      ),
    ),
  ]);
  void Promise.allSettled([promptStarted]);

  let streamClosed = false;
  async function* events(): AsyncGenerator<AcpRuntimeEvent> {
    try {
      for await (const update of (await turn) ?? []) {
        const event = runtimeEvent(update);
        if (streamClosed) return;
        if (event) yield event;
      }
    } catch {
      // `result` reports it.
    }
  }
  return {
    requestId,
    promptStarted,
    result,
    events: events(),
    cancel: async () => cancelled.abort(),
    async closeStream() {
      streamClosed = true;
      void Promise.allSettled([turn.then((started) => started?.discardUpdates())]);
    },
  };
}

function promptOf({ text, attachments = [] }: AcpRuntimeTurnInput): ContentBlock[] {
  const media = attachments.map(({ mediaType, data }): ContentBlock => {
    const type = mediaType.split("/")[0];
    if (type === "image" || type === "audio") return { type, mimeType: mediaType, data };
    throw new AcpRuntimeError("ACP_TURN_FAILED", `An attachment must be an image or audio, not ${mediaType}.`);
  });
  return [...(text ? [{ type: "text", text } as const] : []), ...media];
}
