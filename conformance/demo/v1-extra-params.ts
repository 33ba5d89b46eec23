import { RequestError } from "@agentclientprotocol/sdk";
import * as z from "zod/mini";

const forkParams = z.object({
  sessionId: z.string(),
  cwd: z.string(),
  additionalDirectories: z.nullish(z.array(z.string())),
  cursorId: z.nullish(z.string()),
});

const uri = z.string();

const steeringParams = z.object({
  sessionId: z.string(),
  prompt: z.array(
    z.union([
      z.object({ type: z.literal("text"), text: z.string() }),
      z.object({ type: z.enum(["image", "audio"]), mimeType: z.string(), data: z.string() }),
      z.object({ type: z.literal("resource_link"), uri, name: z.string(), size: z.nullish(z.number()) }),
      z.object({
        type: z.literal("resource"),
        resource: z.union([z.object({ uri, text: z.string() }), z.object({ uri, blob: z.string() })]),
      }),
    ]),
  ),
});

export const parseFork = (params: unknown) => parse(forkParams, params);
export const parseSteering = (params: unknown) => parse(steeringParams, params);

function parse<T>(schema: z.ZodMiniType<T>, params: unknown): T {
  const result = schema.safeParse(params);
  if (result.success) return result.data;
  throw RequestError.invalidParams(undefined, `${result.error.issues[0]?.path.join(".") || "params"} is not valid`);
}
