// The SDK's unstable schemas, which hold the stable ones. A definition is compiled when a frame first needs it.
import { Ajv2020 } from "ajv/dist/2020.js";
import { objectsIn, type RpcMessage, updateOf } from "../../model/wire.ts";
import type { Protocol } from "../format.ts";
import { at, show } from "./values.ts";

/** Says what is wrong with an agent's frame. `answered` is the method of the request that it responds to. */
type Validator = (frame: RpcMessage, answered?: string) => string | undefined;
type Definitions = Record<string, Record<string, unknown>>;

const SCHEMAS = {
  1: () => import("@agentclientprotocol/sdk/schema/v1/schema.unstable.json", { with: { type: "json" } }),
  2: () => import("@agentclientprotocol/sdk/schema/v2/schema.unstable.json", { with: { type: "json" } }),
};

const validators: Partial<Record<Protocol, Promise<Validator>>> = {};

export function validatorFor(protocol: Protocol): Promise<Validator> {
  return (validators[protocol] ??= SCHEMAS[protocol]().then((schema) => validatorOf(schema.default.$defs)));
}

function validatorOf($defs: Definitions): Validator {
  const ajv = new Ajv2020({ strict: false, meta: false, validateSchema: false, validateFormats: false });
  ajv.addSchema({ $defs }, "acp");
  const union = $defs.SessionUpdate!.oneOf ? "oneOf" : "anyOf";
  const kinds = objectsIn($defs.SessionUpdate![union]).map((variant) => at(variant, "properties.sessionUpdate.const"));

  const definitionOf = (method: string, suffix: string, sides: unknown[]) =>
    Object.keys($defs).find(
      (name) => name.endsWith(suffix) && $defs[name]!["x-method"] === method && sides.includes($defs[name]!["x-side"]),
    );

  function against(pointer: string, value: unknown, subject: string): string | undefined {
    const validate = ajv.getSchema(`acp#/$defs/${pointer}`)!;
    if (validate(value)) return undefined;
    // Every choice of a union complains. The deepest complaint that is not about a tag is from the one that was meant.
    const { instancePath, message } = validate.errors!.toSorted(
      (a, b) =>
        Number(a.keyword === "const") - Number(b.keyword === "const") || b.instancePath.length - a.instancePath.length,
    )[0]!;
    const path = instancePath.slice(1).replaceAll("/", ".");
    return `${subject}: ${path ? `${path} (${show(at(value, path))}) ` : ""}${message}`;
  }

  function callProblem(frame: RpcMessage, method: string): string | undefined {
    const sort = frame.id === undefined ? "Notification" : "Request";
    const definition = definitionOf(method, sort, ["client", "protocol"]);
    if (!definition) return `${method} is no ${sort.toLowerCase()} to a client, and an extension must begin with "_"`;
    const update = updateOf(frame);
    if (!update) return against(definition, frame.params, method);
    const kind: unknown = update.sessionUpdate;
    if (typeof kind === "string" && kind.startsWith("_")) return undefined;
    if (!kinds.includes(kind)) return `${show(kind)} is no kind of update, and an extension must begin with "_"`;
    return (
      against(`SessionUpdate/${union}/${kinds.indexOf(kind)}`, update, `the ${kind} update`) ??
      against("SessionId", at(frame, "params.sessionId"), `the sessionId of ${method}`)
    );
  }

  return (frame, answered = "an unknown request") => {
    const { method, result, error } = frame;
    if (frame.jsonrpc !== "2.0") return `a frame's jsonrpc is ${show(frame.jsonrpc)}, not "2.0"`;
    if (typeof method === "string") return method.startsWith("_") ? undefined : callProblem(frame, method);
    if (frame.id === undefined) return "a response has no id";
    if ("error" in frame && "result" in frame) return `the answer to ${answered} has both a result and an error`;
    if ("error" in frame) return against("Error", error, `the error for ${answered}`);
    const definition = definitionOf(answered, "Response", ["agent"]);
    return definition && against(definition, result, `the result of ${answered}`);
  };
}
