import type { Context } from "../context.ts";

export declare function search(context: Context): Promise<void>;
export declare function add(context: Context): Promise<void>;
