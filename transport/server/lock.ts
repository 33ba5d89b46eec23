import { once } from "node:events";
import { linkSync, readdirSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { hasErrno } from "../../model/errors.ts";
import { randomId } from "../system/random.ts";

/**
 * Takes the lock of the current directory until this process exits, or says that another holds it. nats-server has
 * no lock of its own, and two servers on one store corrupt it.
 *
 * The holder listens on the socket `lock.<n>` with the highest n. The kernel closes it however the holder dies, and
 * the test works across containers that share the folder, which a pid would not. A stale lock is never replaced,
 * only outnumbered, so two contenders cannot both break it. Paths are relative because a socket's must be short.
 */
export async function lockCurrentDirectory(): Promise<boolean> {
  const newest = Math.max(0, ...generations());
  if (newest > 0 && (await isHeld(newest))) return false;

  const candidate = `candidate.${randomId()}`;
  const server = createServer((socket) => socket.destroy()).listen(candidate);
  await once(server, "listening");
  const mine = newest + 1;
  // A slow contender can take a number that was used and cleared away meanwhile, so it must look again.
  const won = linkIfAbsent(candidate, `lock.${mine}`) && Math.max(...generations()) === mine;
  rmSync(candidate, { force: true });
  if (!won) {
    server.close();
    return false;
  }
  for (const old of generations()) if (old < mine) rmSync(`lock.${old}`, { force: true });
  server.unref();
  return true;
}

function generations(): number[] {
  return readdirSync(".").flatMap((name) => (/^lock\.\d+$/.test(name) ? [Number(name.slice(5))] : []));
}

async function isHeld(generation: number): Promise<boolean> {
  const socket = connect(`lock.${generation}`);
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    // A restored backup may hold a plain file here.
    return !hasErrno(error, "ECONNREFUSED", "ENOTSOCK");
  } finally {
    socket.destroy();
  }
}

function linkIfAbsent(existing: string, path: string): boolean {
  try {
    linkSync(existing, path);
    return true;
  } catch (error) {
    if (hasErrno(error, "EEXIST")) return false;
    throw error;
  }
}
