// Anthropic's Messages API, which Claude speaks.
import { type Content, type ModelApi, plainText } from "./api.ts";
import { type Answer, type Conversation, TOKENS } from "./script.ts";

interface Request {
  model: string;
  messages: { role: string; content: string | { type: string; text?: string; content?: Content }[] }[];
  tools?: { name: string }[];
}

export const anthropicMessages: ModelApi<Request> = {
  path: /\/messages$/,
  read: ({ messages, tools = [] }) => ({
    tools: tools.map(({ name }) => name),
    inputs: messages.filter(({ role }) => role === "user").flatMap(({ content }) => inputsOf(content)),
  }),
  events(answer, id, { model }) {
    const [emptyBlock, delta] =
      answer.kind === "text"
        ? [{ text: "" }, { type: "text_delta", text: answer.text }]
        : [{ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(answer.input) }];
    return [
      { type: "message_start", message: emptyMessage(id, model) },
      { type: "content_block_start", index: 0, content_block: { ...block(answer, id), ...emptyBlock } },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: stopReason(answer) }, usage: { output_tokens: TOKENS.output } },
      { type: "message_stop" },
    ];
  },
  openingEvents: 3,
  body: (answer, id, { model }) => ({
    ...emptyMessage(id, model),
    content: [block(answer, id)],
    stop_reason: stopReason(answer),
    usage: { input_tokens: TOKENS.input, output_tokens: TOKENS.output },
  }),
  badRequest: (message) => ({ type: "error", error: { type: "invalid_request_error", message } }),
};

function inputsOf(content: Request["messages"][number]["content"]): Conversation["inputs"] {
  if (typeof content === "string") return [{ from: "user", text: content }];
  return content.map((part) =>
    part.type === "tool_result"
      ? { from: "tool", text: plainText(part.content) }
      : { from: "user", text: part.text ?? "" },
  );
}

const emptyMessage = (id: string, model: string) => ({
  type: "message",
  id: `msg_${id}`,
  role: "assistant",
  model,
  content: [],
  usage: { input_tokens: TOKENS.input, output_tokens: 0 },
});

const block = (answer: Answer, id: string) =>
  answer.kind === "text"
    ? { type: "text", text: answer.text }
    : { type: "tool_use", id: `toolu_${id}`, name: answer.name, input: answer.input };

const stopReason = (answer: Answer) => (answer.kind === "text" ? "end_turn" : "tool_use");
