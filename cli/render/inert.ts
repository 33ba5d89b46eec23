export { clipped, inert, inertLine } from "../../model/inert.ts";
