import type { Context } from "../context.ts";
export async function list(_: Context): Promise<void> {}
