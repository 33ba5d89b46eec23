import type { Readable, Writable } from "node:stream";
import type { AuthMethod } from "@agentclientprotocol/sdk";
import { quirksOf } from "../../model/agents.ts";
import type { Caller } from "../../model/commands.ts";
import { hasErrno, messageOf, runtimeError } from "../../model/errors.ts";
import type { ProcessExit } from "../../model/events.ts";
import { chooseAuthMethod } from "../../model/handshake.ts";
import { agentEnvironment } from "../../model/launch.ts";
import type { Nursery } from "../../transport/system/nursery.ts";
import { outputEnded } from "../../transport/system/output-ended.ts";

export interface RunningAgent {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Resolves once it has exited and its output has been read. */
  exited: Promise<ProcessExit>;
  /** Ends it and all that it started. */
  kill(): Promise<void>;
}

export interface AgentUnderTest {
  start(): Promise<RunningAgent>;
  authMethod(offered: AuthMethod[], reportedName: string | undefined): string | undefined;
}

/** `cwd` is where the command is run, so that its relative paths work. Sessions have directories of their own. */
export function agentProcess(caller: Caller, cwd: string, nursery: Nursery): AgentUnderTest {
  const { argv, umask } = caller;
  const env = agentEnvironment({ caller });
  return {
    authMethod: (offered, name) => chooseAuthMethod(offered, caller, quirksOf(argv, name)),
    async start() {
      const tree = nursery.newTree();
      const { child } = await nursery.spawn(tree, argv, { cwd, env, umask, stdin: "pipe" }).catch((error) => {
        const code = hasErrno(error, "ENOENT") ? "AGENT_SPAWN_ENOENT" : "AGENT_STARTUP_FAILED";
        throw runtimeError(code, `Cannot start ${argv[0]}: ${messageOf(error)}`, "Check the command and PATH.");
      });
      return {
        stdin: child.stdin!,
        stdout: child.stdout!,
        stderr: child.stderr!,
        exited: outputEnded(child),
        async kill() {
          await tree.end();
          nursery.forget(tree);
        },
      };
    },
  };
}
