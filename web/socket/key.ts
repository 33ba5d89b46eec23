const NAME = "acpbus.key";

/** Moves a key from the address, where it would be bookmarked and shared, to this origin's storage. */
export function takeKeyFromAddress(): boolean {
  const key = /^#key=([\w-]+)$/.exec(location.hash)?.[1];
  if (key === undefined) return false;
  keepKey(key);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export const keepKey = (key: string): void => localStorage.setItem(NAME, key);

export const storedKey = (): string | null => localStorage.getItem(NAME);
