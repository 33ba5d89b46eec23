import { toJSONSchema } from "zod/mini";
import { configSchema } from "./schema.ts";

/** Published as `config.schema.json`, for editors. */
export const configJsonSchema = () => ({
  ...toJSONSchema(configSchema, { target: "draft-7" }),
  title: "acpbus config",
});
