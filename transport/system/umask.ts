/** Runs a synchronous call, such as a spawn, under another umask. */
export function withUmask<T>(mask: number, call: () => T): T {
  const own = process.umask(mask);
  try {
    return call();
  } finally {
    process.umask(own);
  }
}

/** Reading the umask means setting it, so it is set to a safe value for that instant. */
export function currentUmask(): number {
  const mask = process.umask(0o077);
  process.umask(mask);
  return mask;
}
