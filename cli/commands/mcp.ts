import { parentEnvironment } from "../../client/parent.ts";
import { serveMcp } from "../../gateways/mcp/server.ts";
import { PARENT_VARIABLE } from "../../model/delegation.ts";
import { failureOf } from "../../model/errors.ts";
import { Context } from "../context.ts";
import { grantOf } from "../mcp-grant.ts";
import { Output } from "../render/output.ts";

export async function mcp({ invocation }: Context): Promise<number | void> {
  // In JSON format a failure would go to stdout, which belongs to MCP.
  const output = new Output({});
  try {
    await takeParentEnvironment();
    const context = new Context({ ...invocation, flags: { ...invocation.flags, format: "text" } }, output);
    await context.loadConfig();
    await serveMcp(await grantOf(context), (error) => output.note(error.message));
  } catch (error) {
    return output.failure(failureOf(error));
  }
}

/** An agent starts its MCP servers with few variables, and its children need the same logins and PATH that it has. */
async function takeParentEnvironment(): Promise<void> {
  const given = Object.entries(process.env).filter(([name]) => name === "ACPBUS_HOME" || name === PARENT_VARIABLE);
  Object.assign(process.env, await parentEnvironment(), Object.fromEntries(given));
}
