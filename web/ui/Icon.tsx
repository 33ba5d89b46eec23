const PATHS = {
  chevron: "M6 4l4 4-4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  back: "M13 8H3M7 4L3 8l4 4",
  branch: "M4 3v4a3 3 0 0 0 3 3h6M10 7l3 3-3 3",
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4 4l8 8M12 4l-8 8",
  circle: "M8 3a5 5 0 1 0 0 10A5 5 0 0 0 8 3",
  dot: "M8 3a5 5 0 1 0 0 10A5 5 0 0 0 8 3M8 7a1 1 0 1 0 0 2 1 1 0 0 0 0-2",
  play: "M5 3l8 5-8 5z",
  pause: "M5.5 3v10M10.5 3v10",
  stop: "M4 4h8v8H4z",
  sun: "M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M8 1.5V3M8 13v1.5M1.5 8H3M13 8h1.5M3.4 3.4l1 1M11.6 11.6l1 1M3.4 12.6l1-1M11.6 4.4l1-1",
  moon: "M13.5 9.5A5.7 5.7 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7",
  screen: "M2 3h12v8H2zM6 14h4M8 11v3",
  read: "M4 2h5l3 3v9H4zM6.5 8h3M6.5 11h3",
  edit: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5l3 3",
  execute: "M3 4l4 4-4 4M9 12h4",
  fetch: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M2 8h12M8 2c-3 3-3 9 0 12 3-3 3-9 0-12",
  tool: "M8 2l5.2 3v6L8 14l-5.2-3V5z",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden>
      <path d={PATHS[name]} />
    </svg>
  );
}
