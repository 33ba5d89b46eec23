import { useLayoutEffect, useState } from "react";
import { Icon } from "../ui/Icon.tsx";

const NAME = "acpbus.theme";
const THEMES = [
  { name: "system", icon: "screen" },
  { name: "light", icon: "sun" },
  { name: "dark", icon: "moon" },
] as const;

export function ThemeToggle() {
  const [chosen, choose] = useState(() => localStorage.getItem(NAME));
  const index = Math.max(
    0,
    THEMES.findIndex(({ name }) => name === chosen),
  );
  const [theme, next] = [THEMES[index]!, THEMES[(index + 1) % THEMES.length]!];
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme.name;
    localStorage.setItem(NAME, theme.name);
  }, [theme]);
  const label = `Theme: ${theme.name}. Switch to ${next.name}`;
  return (
    <button className="button quiet" aria-label={label} title={label} onClick={() => choose(next.name)}>
      <Icon name={theme.icon} />
    </button>
  );
}
