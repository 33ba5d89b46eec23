import { type CSSProperties, memo } from "react";
import type { Moment } from "../../model/dashboard/runs.ts";
import type { History } from "../../model/dashboard/runs/history.ts";
import { inertLine } from "../../model/inert.ts";
import { toneOf } from "../ui/Badge.tsx";
import { formatCount, formatDuration } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { type Player, SPEEDS } from "./player.ts";

const MARK_PLACES = 400;

interface Props {
  history: History;
  player: Player;
  isLive: boolean;
}

export function Scrubber({ history: { moments }, player, isLive }: Props) {
  const { position, last, follows, isPlaying, speed, seek, toggle, setSpeed } = player;
  const moment = moments[position];
  if (!moment) return null;
  const caption = inertLine(captionOf(moment, position));
  return (
    <section className="scrubber" aria-label="Timeline">
      <div className="track" style={{ "--played": last > 0 ? position / last : 1 } as CSSProperties}>
        <Marks moments={moments} last={last} />
        <input
          type="range"
          aria-label="Position"
          aria-valuetext={caption}
          max={last}
          value={position}
          onChange={({ target }) => seek(target.valueAsNumber)}
        />
      </div>
      <div className="row">
        <button className="button quiet flipped" aria-label="Back" title="Back (←)" onClick={() => seek(position - 1)}>
          <Icon name="chevron" />
        </button>
        <button className="button" aria-label={isPlaying ? "Pause" : "Play"} title="Play or pause (K)" onClick={toggle}>
          <Icon name={isPlaying ? "pause" : "play"} />
        </button>
        <button className="button quiet" aria-label="Forward" title="Forward (→)" onClick={() => seek(position + 1)}>
          <Icon name="chevron" />
        </button>
        <select className="field" aria-label="Speed" value={speed} onChange={({ target }) => setSpeed(+target.value)}>
          {SPEEDS.map((each) => (
            <option key={each} value={each}>
              {each}×
            </option>
          ))}
        </select>
        <span className="grow clip caption">{caption}</span>
        <span className="muted small number wide-only">
          +{formatDuration(moment.at - moments[0]!.at)} · {formatCount(position)} / {formatCount(last)}
        </span>
        <button className="button quiet" aria-pressed={follows} title="Follow the end (End)" onClick={() => seek(last)}>
          {isLive ? "Live" : "End"}
        </button>
      </div>
    </section>
  );
}

function captionOf(moment: Moment, position: number): string {
  switch (moment.type) {
    case "began":
      return position === 0 ? "Run started" : "Run resumed";
    case "started":
      return `${moment.attemptId} started`;
    case "ended":
      return `${moment.attemptId} ${moment.outcome === "ok" ? "finished" : moment.outcome.replace("_", " ")}`;
    case "stopped":
      return moment.waitingOn ? `Run waiting at ${moment.waitingOn}` : `Run ${moment.status.replace("_", " ")}`;
  }
}

/** Where something went wrong, or the run waited. */
const Marks = memo(function Marks({ moments, last }: { moments: readonly Moment[]; last: number }) {
  const marks = new Map<number, string>();
  moments.forEach((moment, position) => {
    const status = moment.type === "ended" ? moment.outcome : moment.type === "stopped" ? moment.status : "ok";
    if (status !== "ok" && status !== "completed")
      marks.set(Math.round((position / last) * MARK_PLACES), toneOf(status));
  });
  return (
    <div className="marks" aria-hidden>
      {[...marks].map(([place, tone]) => (
        <i key={place} data-tone={tone} style={{ left: `${(place / MARK_PLACES) * 100}%` }} />
      ))}
    </div>
  );
});
