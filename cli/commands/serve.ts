import type { Context } from "../context.ts";

export declare function serve(context: Context): Promise<number | void>;
