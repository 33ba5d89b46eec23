import type { AuthMethod, AuthMethodTerminal } from "@agentclientprotocol/sdk";
import { execa } from "execa";
import { withLocalSession } from "../../client/one-shot.ts";
import { Request, valueOf } from "../../client/request.ts";
import type { Caller } from "../../model/commands.ts";
import { runtimeError, usageError } from "../../model/errors.ts";
import type { LogEvent } from "../../model/events.ts";
import { chooseAuthMethod, isTerminalLogin } from "../../model/handshake.ts";
import { agentEnvironment } from "../../model/launch.ts";
import type { AgentCall, Description } from "../../model/protocol/calls.ts";
import { cannot } from "../../model/protocol/capabilities.ts";
import { objectsIn } from "../../model/wire.ts";
import { answerer, TerminalQuestions } from "../ask.ts";
import type { Context } from "../context.ts";
import { inert } from "../../model/inert.ts";
import { fields } from "../render/table.ts";
import { requireDirectory, workFor } from "../work-options.ts";

interface Conversation extends Description {
  caller: Caller;
  call(call: AgentCall): Promise<unknown>;
}

export const status = (context: Context): Promise<void> =>
  withAgent(context, async ({ facts, authMethods, status: told, caller }) => {
    if (!told) context.output.banner(cannot(facts, "authStatus"));
    const state = told?.state ?? "unknown";
    const accounts = objectsIn(told?.accounts);
    const configured = chooseAuthMethod(authMethods, caller, {});
    await context.output.result({
      json: {
        action: "auth_status",
        agent: context.agent.key,
        state,
        accounts,
        methods: authMethods.map(publicPart),
        configured,
      },
      text: [
        ...fields({ agent: context.agent.key, state }),
        ...accounts.flatMap(({ label, email }) => fields({ account: [label, email].filter(Boolean).join(", ") })),
        ...authMethods.flatMap(({ id, name }) =>
          fields({ method: `${id} (${name})${id === configured ? ", has a secret" : ""}` }),
        ),
      ],
      quiet: state,
    });
  });

export const login = (context: Context): Promise<void> =>
  withAgent(context, async ({ authMethods, caller, call }) => {
    const method = methodFor(context.args[0], authMethods, caller);
    if (isTerminalLogin(method)) await logInOnTerminal(context, method as AuthMethodTerminal, caller);
    else await call({ name: "login", methodId: method.id });
    const json = { action: "auth_login", agent: context.agent.key, methodId: method.id };
    await context.output.result({ json, text: `logged in with ${method.id}`, quiet: method.id });
  });

export const logout = (context: Context): Promise<void> =>
  withAgent(context, async ({ call }) => {
    await call({ name: "logout" });
    await context.output.result({ json: { action: "auth_logout", agent: context.agent.key }, text: "logged out" });
  });

async function withAgent(context: Context, use: (agent: Conversation) => Promise<void>): Promise<void> {
  const { flags, output, agent, cwd } = context;
  if (flags.on !== undefined)
    throw usageError("A login belongs to its host, so `auth` takes no --on.", "Run it on that host.");
  requireDirectory(context);
  const { caller, options } = await workFor(context);
  const work = { caller, options: { ...options, permissions: { ...options.permissions, elicits: true } } };
  await withLocalSession({ agent: agent.key, cwd }, async (session) => {
    async function call(call: AgentCall): Promise<unknown> {
      const submitted = Request.submit(session, { kind: "call", call, ...work });
      const questions = new TerminalQuestions(submitted, (error) => output.note(String(error)));
      const take = async (event: LogEvent) => {
        if (event.type === "agent.stderr") output.stderr(inert(event.text));
        if (event.type === "permission.decided") questions.withdraw(event.id);
        if (event.type !== "permission.asked") return;
        const { id, elicitation } = event.question;
        // The link is only shown, and whoever runs `auth login` has asked for it.
        if (elicitation?.url) output.note(`${elicitation.message} ${elicitation.url}`);
        else if (output.canAsk) return questions.ask(event.question);
        await (await submitted).answer(id, elicitation?.url ? "allow_once" : undefined, answerer("auth login"));
      };
      return valueOf(
        await (
          await submitted
        )
          .follow((events) => Promise.all(events.map(take)))
          .finally(() => questions.withdrawAll()),
      );
    }
    await use({ ...((await call({ name: "describe" })) as Description), caller: caller!, call });
  });
}

const publicPart = (method: AuthMethod) => ({
  id: method.id,
  name: method.name,
  description: method.description ?? undefined,
  type: isTerminalLogin(method) ? "terminal" : "agent",
});

function methodFor(named: string | undefined, methods: AuthMethod[], caller: Caller): AuthMethod {
  if (methods.length === 0)
    throw runtimeError(
      "CAPABILITY_UNSUPPORTED",
      "The agent offers no way to log in over ACP.",
      "Log in with its own CLI, if it needs that.",
    );
  const id = named ?? chooseAuthMethod(methods, caller, {}) ?? (methods.length === 1 ? methods[0]!.id : undefined);
  const method = methods.find((candidate) => candidate.id === id);
  if (method) return method;
  throw usageError(
    named === undefined ? "The agent has several ways to log in." : `The agent has no login method "${named}".`,
    `Name one of: ${methods.map((each) => each.id).join(", ")}`,
  );
}

async function logInOnTerminal(
  { cwd, output, agent }: Context,
  { id, args = [], env }: AuthMethodTerminal,
  caller: Caller,
): Promise<void> {
  // Its arguments and variables are the agent's to choose, and one on another machine must not choose what runs here.
  if (agent.remote)
    throw usageError(`The login method "${id}" runs the agent's own program.`, "Run it on the agent's machine.");
  if (!output.canAsk) throw usageError(`The login method "${id}" needs a terminal.`, "Run this command on one.");
  const [program, ...own] = caller.argv;
  const options = { cwd, env: { ...agentEnvironment({ caller }), ...env }, stdio: "inherit", reject: false } as const;
  const { failed, exitCode, signal } = await execa(program!, [...own, ...args], options);
  if (failed) throw runtimeError("AUTH_FAILED", `The login did not succeed (exit=${exitCode ?? signal}).`);
}
