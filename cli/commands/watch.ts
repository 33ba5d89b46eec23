import type { Context } from "../context.ts";

export declare function watch(context: Context): Promise<number | void>;
