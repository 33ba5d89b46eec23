// How a process that an agent started reaches the host of that agent. It is not the bus, since `exec` has none.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { PARENT_VARIABLE, type ParentCalls } from "../../model/delegation.ts";
import { AcpbusError, failureOf, runtimeError } from "../../model/errors.ts";
import { MIB } from "../../model/limits.ts";
import { isObject, parseJson } from "../../model/wire.ts";
import { randomId } from "./random.ts";

/** `closed` resolves once the caller has hung up or died. */
export type LinkHandlers = {
  [Name in keyof ParentCalls]: (
    request: Parameters<ParentCalls[Name]>[0],
    closed: Promise<unknown>,
  ) => ReturnType<ParentCalls[Name]> | Promise<ReturnType<ParentCalls[Name]>>;
};

/** One agent's link. Its address holds the secret that tells it from the others. */
export class ParentLink {
  handlers?: LinkHandlers;
  readonly address: string;
  private readonly secret = randomId(16);

  constructor() {
    this.address = `${this.secret}@${(listeningAt ??= listen())}`;
    links.set(this.secret, this);
  }

  close(): void {
    links.delete(this.secret);
  }
}

const links = new Map<unknown, ParentLink>();
let listeningAt: string | undefined;

/** On Linux the socket needs no file, so even a killed host leaves none. */
const socketPath = (name: string) => (name.startsWith("acpbus-") ? `\0${name}` : name);

function listen(): string {
  const name = `acpbus-${randomId()}`;
  const place = process.platform === "linux" ? name : join(tmpdir(), name);
  // If it cannot listen, only delegation fails, and says so.
  createServer(answer)
    .on("error", () => {})
    .listen(socketPath(place))
    .unref();
  if (place !== name) process.once("exit", () => rmSync(place, { force: true }));
  return place;
}

async function answer(socket: Socket): Promise<void> {
  const closed = new Promise((resolve) => socket.once("close", resolve));
  socket.unref().on("data", () => socket.bytesRead > MIB && socket.destroy());
  const call = await readLine(socket);
  const handlers = links.get(call?.secret)?.handlers;
  if (!handlers || !Object.hasOwn(handlers, String(call!.name))) return void socket.destroy();
  try {
    socket.write(
      `${JSON.stringify({ value: await handlers[call!.name as "adopt"](call!.request as never, closed) })}\n`,
    );
  } catch (error) {
    socket.end(`${JSON.stringify({ failure: failureOf(error) })}\n`);
  }
}

/** Nothing if the other side goes first. */
async function readLine(socket: Socket): Promise<Record<string, unknown> | undefined> {
  const lines = createInterface({ input: socket.on("error", () => {}) }).on("error", () => {});
  const closed = new Promise<[]>((resolve) => socket.once("close", () => resolve([])));
  const [line = ""] = await Promise.race([once(lines, "line").catch(() => []), closed]);
  const value = parseJson(line);
  return isObject(value) ? value : undefined;
}

/** Keeps the connection open while `use` runs, so that the parent can tell when that is over. */
export async function askParent<Name extends keyof ParentCalls, Result = ReturnType<ParentCalls[Name]>>(
  address: string,
  name: Name,
  request?: Parameters<ParentCalls[Name]>[0],
  use: (value: ReturnType<ParentCalls[Name]>) => Result | Promise<Result> = (value) => value as Result,
): Promise<Result> {
  const at = address.indexOf("@");
  const socket = connect({ path: socketPath(address.slice(at + 1)) });
  try {
    socket.write(`${JSON.stringify({ secret: address.slice(0, at), name, request })}\n`);
    const reply = await readLine(socket);
    if (!reply) throw parentUnreachable();
    if (reply.failure) throw new AcpbusError(reply.failure as never);
    return await use(reply.value as never);
  } finally {
    socket.destroy();
  }
}

const parentUnreachable = () =>
  runtimeError(
    "PARENT_UNREACHABLE",
    `This command was started by an agent of acpbus (${PARENT_VARIABLE} is set), and that agent's turn cannot be reached.`,
    "The agent has ended, or its sandbox blocks local sockets. Give it `--delegate` instead.",
  );
