import { client, type ClientApp, RequestError } from "@agentclientprotocol/sdk";
import { offers } from "../../model/protocol/capabilities.ts";
import { readTextFile, writeTextFile } from "./files.ts";
import { answerElicitation, answerPermissionRequest } from "./permissions.ts";
import type { ServiceScope } from "./scope.ts";
import { Terminals } from "./terminals.ts";

/** The client's side of ACP: what an agent may ask of us. The SDK validates each request. */
export function clientApp(scope: ServiceScope): ClientApp {
  const terminals = new Terminals(scope);
  // Checked on each call, because a turn can switch a capability off on an agent that was offered it.
  const given =
    <Params, Result>(capability: "fs" | "terminal", handle: (params: Params, signal: AbortSignal) => Result) =>
    ({ method, params, signal }: { method: string; params: Params; signal: AbortSignal }) => {
      if (!offers(scope.turn().job, capability)) throw RequestError.methodNotFound(method);
      return handle(params, signal);
    };
  return client()
    .onRequest("session/request_permission", ({ params, signal }) => answerPermissionRequest(scope, params, signal))
    .onRequest("elicitation/create", ({ params, signal }) => answerElicitation(scope, params, signal))
    .onRequest(
      "fs/read_text_file",
      given("fs", (params, signal) => readTextFile(scope, params, signal)),
    )
    .onRequest(
      "fs/write_text_file",
      given("fs", (params, signal) => writeTextFile(scope, params, signal)),
    )
    .onRequest(
      "terminal/create",
      given("terminal", (params, signal) => terminals.create(params, signal)),
    )
    .onRequest("terminal/output", ({ params }) => terminals.output(params.terminalId))
    .onRequest("terminal/wait_for_exit", ({ params, signal }) => terminals.waitForExit(params.terminalId, signal))
    .onRequest("terminal/kill", ({ params }) => terminals.kill(params.terminalId))
    .onRequest("terminal/release", ({ params }) => terminals.release(params.terminalId))
    .onRequest("*", ({ method }) => {
      if (scope.quirks().acknowledgedRequests?.includes(method)) return {};
      throw RequestError.methodNotFound(method);
    });
}
