import { randomBytes } from "node:crypto";

export const randomId = (bytes = 8): string => randomBytes(bytes).toString("hex");
