import { type KeyboardEvent, useState } from "react";
import type { SessionView } from "../../model/dashboard/api.ts";
import { useCall, useConnection } from "../socket/hooks.ts";
import { Icon } from "../ui/Icon.tsx";
import { FailureNotice } from "../ui/states.tsx";

/** By session, so that a look at another view loses nothing. */
const drafts = new Map<string, string>();

export function Composer({ id, requestId }: SessionView) {
  const { permissions } = useConnection();
  const [text, setText] = useState(drafts.get(id) ?? "");
  const [prompt, cancel] = [useCall("prompt"), useCall("cancel")];
  const cannotSend = prompt.isDisabled || text.trim() === "";
  const write = (draft: string) => (drafts.set(id, draft), setText(draft));

  async function send(steer?: true) {
    // What has been typed meanwhile stays.
    if (!cannotSend && (await prompt.run({ id, text, steer })) && drafts.get(id)!.startsWith(text))
      write(drafts.get(id)!.slice(text.length));
  }
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    void send();
  }

  return (
    <>
      <FailureNotice failure={prompt.failure ?? cancel.failure} />
      <div className="composer">
        <textarea
          aria-label="Prompt"
          placeholder={requestId ? "Queue a prompt" : "Send a prompt"}
          rows={1}
          value={text}
          onChange={({ target }) => write(target.value)}
          onKeyDown={onKeyDown}
        />
        <div className="row">
          <span className="muted small clip grow" title="Set by the flags and config of `acpbus ui`">
            {permissions}
            <span className="wide-only"> · Enter sends, Shift+Enter adds a line</span>
          </span>
          {requestId && (
            <>
              <button className="button" disabled={cancel.isDisabled} onClick={() => cancel.run({ id, requestId })}>
                <Icon name="stop" /> Cancel turn
              </button>
              {text && (
                <button
                  className="button"
                  title="Add it to the running turn, if the agent can take that"
                  disabled={cannotSend}
                  onClick={() => send(true)}
                >
                  Steer
                </button>
              )}
            </>
          )}
          <button className="button primary" disabled={cannotSend} onClick={() => send()}>
            {requestId ? "Queue" : "Send"}
          </button>
        </div>
      </div>
    </>
  );
}
