import type { Context } from "../context.ts";

export declare function conformance(context: Context): Promise<number>;
