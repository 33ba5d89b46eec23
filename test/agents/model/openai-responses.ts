// OpenAI's Responses API, which Codex speaks.
import { type Content, type ModelApi, plainText } from "./api.ts";
import { type Answer, type Conversation, TOKENS } from "./script.ts";

interface Request {
  input: { type?: string; role?: string; content?: Content; output?: Content; tools?: Request["tools"] }[];
  tools?: { name?: string }[];
  text?: { format?: { schema?: { properties?: object } } };
}

const usage = { input_tokens: TOKENS.input, output_tokens: TOKENS.output, total_tokens: TOKENS.input + TOKENS.output };

export const openaiResponses: ModelApi<Request> = {
  path: /\/responses$/,
  read: ({ input, tools = [], text }) => ({
    isReview: "risk_level" in (text?.format?.schema?.properties ?? {}),
    // For its newer models Codex lists the tools in the input, even in a side call, which wants a JSON answer.
    tools: text?.format
      ? []
      : [...tools, ...input.flatMap((item) => item.tools ?? [])].flatMap(({ name }) => name ?? []),
    inputs: input.flatMap((item): Conversation["inputs"] => {
      if (item.type?.endsWith("_call_output")) return [{ from: "tool", text: plainText(item.output) }];
      return item.role === "user" ? [{ from: "user", text: plainText(item.content) }] : [];
    }),
  }),
  events: (answer, id) => [
    { type: "response.created", response: { id } },
    ...outputEvents(answer, id),
    { type: "response.completed", response: { id, usage } },
  ],
  openingEvents: 3,
  badRequest: (message) => ({ error: { message, type: "invalid_request_error", param: null, code: null } }),
};

function outputEvents(answer: Answer, id: string): object[] {
  if (answer.kind === "tool") {
    const call =
      typeof answer.input === "string"
        ? { type: "custom_tool_call", input: answer.input }
        : { type: "function_call", arguments: JSON.stringify(answer.input) };
    const { name, namespace } = answer;
    return [{ type: "response.output_item.done", item: { ...call, name, namespace, call_id: `call_${id}` } }];
  }
  const message = { type: "message", id: `msg_${id}`, role: "assistant" };
  return [
    { type: "response.output_item.added", item: { ...message, content: [] } },
    { type: "response.output_text.delta", delta: answer.text },
    { type: "response.output_item.done", item: { ...message, content: [{ type: "output_text", text: answer.text }] } },
  ];
}
