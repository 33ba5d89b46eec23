import type { ContentBlock } from "@agentclientprotocol/sdk";

const MARK = "acpbus/material";

/** Text that acpbus adds to a prompt for the agent to read. Some agents join blocks with nothing between them. */
export const material = (text: string): ContentBlock => ({
  type: "text",
  text: `\n\n${text}\n\n`,
  _meta: { [MARK]: true },
});

export const isMaterial = (block: ContentBlock): boolean => block._meta?.[MARK] === true;
