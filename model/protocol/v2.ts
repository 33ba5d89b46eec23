import { isObject, objectsIn, type RpcMessage, updateOf } from "../wire.ts";
import { type Fields, fieldsOf, handshakeOf, permissionRequestOf, withConfigOptions } from "./v2-shapes.ts";
import { V2Turn } from "./v2-turn.ts";
import { V2Updates } from "./v2-updates.ts";

const METHODS: Record<string, string> = { authenticate: "auth/login", logout: "auth/logout" };

/** ACP v2 on the wire, and v1 to the rest of acpbus. */
export class V2 {
  private readonly turn = new V2Turn();
  private readonly updates = new V2Updates();

  outgoing(message: RpcMessage): RpcMessage {
    const { method, id } = message;
    if (method === undefined) return message;
    const params = { ...fieldsOf(message.params) };
    if (method === "session/prompt" && this.turn.prompted(id)) this.updates.startTurn();
    if (method === "session/cancel") this.turn.cancelled();
    if (method === "session/set_config_option") params.type ??= "id";
    if (params.mcpServers)
      params.mcpServers = objectsIn(params.mcpServers).map((server) => ({ type: "stdio", ...server }));
    return { ...message, method: METHODS[method] ?? method, params };
  }

  /** What a message comes to. `answers` is the method of our request, for a response. */
  incoming(message: RpcMessage, answers: string | undefined, isSubagents: boolean): RpcMessage[] {
    const { method, result, id } = message;
    if (answers === "session/prompt") return this.turn.answered(message);
    if (answers && isObject(result)) {
      const read = answers === "initialize" ? handshakeOf(result) : withConfigOptions(result);
      return [read === result ? message : { ...message, result: read }];
    }
    const params = fieldsOf(message.params);
    if (method === "session/request_permission")
      return [{ ...message, params: permissionRequestOf(params, `permission-${id}`, this.updates.isAnnounced) }];
    const update: Fields | undefined = updateOf(message);
    if (!update) return [message];
    const ending = isSubagents ? [] : this.turn.observe(update);
    if (ending.length > 0) return ending;
    const read = this.updates.read(update, params.sessionId);
    return [read === update ? message : { ...message, params: { ...params, update: read } }];
  }
}
