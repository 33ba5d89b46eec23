// Google's generateContent API, which Gemini speaks.
import type { ModelApi } from "./api.ts";
import { type Answer, TOKENS } from "./script.ts";

interface Request {
  contents: { role: string; parts: { text?: string; functionResponse?: { response: unknown } }[] }[];
  tools?: { functionDeclarations?: { name: string }[] }[];
}

const usageMetadata = {
  promptTokenCount: TOKENS.input,
  candidatesTokenCount: TOKENS.output,
  totalTokenCount: TOKENS.input + TOKENS.output,
};

export const geminiGenerate: ModelApi<Request> = {
  path: /:(streamGenerateContent|generateContent)$/,
  read: ({ contents, tools = [] }) => ({
    tools: tools.flatMap(({ functionDeclarations = [] }) => functionDeclarations.map(({ name }) => name)),
    inputs: contents
      .flatMap(({ role, parts }) => (role === "user" ? parts : []))
      .map(({ text = "", functionResponse }) =>
        functionResponse ? { from: "tool", text: JSON.stringify(functionResponse.response) } : { from: "user", text },
      ),
  }),
  events: (answer) => [
    { candidates: [{ content: content(answer) }] },
    finished({ role: "model", parts: [{ text: "" }] }),
  ],
  openingEvents: 1,
  body: (answer) => finished(content(answer)),
  badRequest: (message) => ({ error: { code: 400, message, status: "INVALID_ARGUMENT" } }),
};

const content = (answer: Answer) => ({
  role: "model",
  parts: [answer.kind === "text" ? { text: answer.text } : { functionCall: { name: answer.name, args: answer.input } }],
});

const finished = (last: object) => ({ candidates: [{ content: last, finishReason: "STOP" }], usageMetadata });
