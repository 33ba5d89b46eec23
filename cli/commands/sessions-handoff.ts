import type { Context } from "../context.ts";

export declare function handoff(context: Context): Promise<number | void>;
