import { Readable, Writable } from "node:stream";
import { ndJsonStream } from "@agentclientprotocol/sdk/experimental/v2";
import { v2Only } from "./v2-only.mjs";

v2Only.connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
