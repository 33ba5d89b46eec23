import { client, type ClientApp, RequestError } from "@agentclientprotocol/sdk";
import { readTextFile, writeTextFile } from "./files.ts";
import { answerPermissionRequest } from "./permissions.ts";
import type { ServiceScope } from "./scope.ts";
import { Terminals } from "./terminals.ts";

/** The client's side of ACP: what an agent may ask of us. The SDK validates each request. */
export function clientApp(scope: ServiceScope): ClientApp {
  const terminals = new Terminals(scope);
  // Checked on each call, because a turn can switch a capability off on an agent that was offered it.
  const given =
    <Params, Result>(capability: "fs" | "terminal", handle: (params: Params) => Result) =>
    ({ method, params }: { method: string; params: Params }) => {
      if (!scope.turn().job.options[capability]) throw RequestError.methodNotFound(method);
      return handle(params);
    };
  return client()
    .onRequest("session/request_permission", ({ params }) => answerPermissionRequest(scope, params))
    .onRequest(
      "fs/read_text_file",
      given("fs", (params) => readTextFile(scope, params)),
    )
    .onRequest(
      "fs/write_text_file",
      given("fs", (params) => writeTextFile(scope, params)),
    )
    .onRequest(
      "terminal/create",
      given("terminal", (params) => terminals.create(params)),
    )
    .onRequest("terminal/output", ({ params }) => terminals.output(params.terminalId))
    .onRequest("terminal/wait_for_exit", ({ params }) => terminals.waitForExit(params.terminalId))
    .onRequest("terminal/kill", ({ params }) => terminals.kill(params.terminalId))
    .onRequest("terminal/release", ({ params }) => terminals.release(params.terminalId))
    .onRequest("*", ({ method }) => {
      if (scope.quirks().acknowledgedRequests?.includes(method)) return {};
      throw RequestError.methodNotFound(method);
    });
}
