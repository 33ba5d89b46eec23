import { isAbsolute } from "node:path";
import { isInSession, type Place } from "../../model/rules/place.ts";

/** The real location of a path that an agent named, provided that it is inside the session's directory. */
export function confine(place: Place, path: string): string {
  if (!isAbsolute(path)) throw new Error(`Path must be absolute: ${path}`);
  const real = place.real(path, "/");
  if (real === undefined) throw new Error(`Path cannot be resolved: ${path}`);
  if (!isInSession(place, real)) throw new Error(`Path is outside the session's directory: ${path}`);
  if (place.isProtected(real)) throw new Error(`Path is inside acpbus's own state or config: ${path}`);
  return real;
}
