import type { Context } from "../context.ts";

export declare function mcp(context: Context): Promise<number | void>;
