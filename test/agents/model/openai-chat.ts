// OpenAI's Chat Completions API, which opencode, qwen and pi speak.
import { type Content, type ModelApi, plainText } from "./api.ts";
import { openaiResponses } from "./openai-responses.ts";
import { type Answer, TOKENS } from "./script.ts";

interface Request {
  model: string;
  messages: { role: string; content?: Content }[];
  tools?: { function: { name: string } }[];
}

const usage = {
  prompt_tokens: TOKENS.input,
  completion_tokens: TOKENS.output,
  total_tokens: TOKENS.input + TOKENS.output,
};

export const openaiChat: ModelApi<Request> = {
  path: /\/chat\/completions$/,
  read: ({ messages, tools = [] }) => ({
    tools: tools.map((tool) => tool.function.name),
    inputs: messages.flatMap(({ role, content }) =>
      role === "user" || role === "tool" ? [{ from: role, text: plainText(content) }] : [],
    ),
  }),
  events(answer, id, { model }) {
    const chunk = { id, model, object: "chat.completion.chunk" };
    return [
      { ...chunk, choices: [{ index: 0, delta: message(answer, id), finish_reason: null }] },
      { ...chunk, choices: [{ index: 0, delta: {}, finish_reason: finishReason(answer) }], usage },
      "[DONE]",
    ];
  },
  openingEvents: 1,
  body: (answer, id, { model }) => ({
    id,
    model,
    object: "chat.completion",
    choices: [{ index: 0, message: message(answer, id), finish_reason: finishReason(answer) }],
    usage,
  }),
  badRequest: openaiResponses.badRequest,
};

function message(answer: Answer, id: string): object {
  if (answer.kind === "text") return { role: "assistant", content: answer.text };
  const call = { name: answer.name, arguments: JSON.stringify(answer.input) };
  return { role: "assistant", tool_calls: [{ index: 0, id: `call_${id}`, type: "function", function: call }] };
}

const finishReason = (answer: Answer) => (answer.kind === "text" ? "stop" : "tool_calls");
