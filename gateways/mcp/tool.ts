import * as z from "zod/mini";
import { usageError } from "../../model/errors.ts";
import { checked, described, text } from "../../model/schemas.ts";
import type { Call } from "./job.ts";
import type { Reply } from "./reply.ts";

export interface Tool {
  description: string;
  schema: z.ZodMiniObject;
  /** It changes nothing, so a client need not ask its user. */
  isReadOnly?: boolean;
  run(args: unknown, call: Call): Promise<Reply>;
}

export function tool<Shape extends z.core.$ZodLooseShape>(
  about: Pick<Tool, "description" | "isReadOnly">,
  shape: Shape,
  run: (args: z.infer<z.ZodMiniObject<Shape, z.core.$strict>>, call: Call) => Promise<Reply>,
): Tool {
  const schema = z.strictObject(shape);
  const refuse = (problem: string) =>
    usageError(`The arguments are not valid: ${problem}`, `The tool takes ${Object.keys(shape).join(", ")}.`);
  return { ...about, schema, run: async (args, call) => run(checked(schema, args, refuse), call) };
}

const MAX_NAME_CHARS = 256;

export const name = text.check(z.maxLength(MAX_NAME_CHARS));
export const count = z.int().check(z.minimum(0));

export const ADDRESS = {
  agent: name.check(z.describe("An agent's name, as list_agents gives it")),
  session: described("The session's name. Default: the directory's unnamed session", name),
  on: described("A host or pool of the farm, as list_agents gives it. Default: this host", name),
};
