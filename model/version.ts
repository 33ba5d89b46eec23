/** Orders dotted versions by number: negative if `a` is older. A missing part is 0; a suffix such as `-rc.1` is ignored. */
export function compareVersions(a: string, b: string): number {
  const left = numbersOf(a);
  const right = numbersOf(b);
  for (let index = 0; index < Math.max(left.length, right.length); index++) {
    const difference = (left[index] ?? 0) - (right[index] ?? 0);
    if (difference !== 0) return Math.sign(difference);
  }
  return 0;
}

/** `2.10.27` gives `2.10`. */
export function majorMinor(version: string): string {
  const [major = 0, minor = 0] = numbersOf(version);
  return `${major}.${minor}`;
}

function numbersOf(version: string): number[] {
  return /\d+(\.\d+)*/.exec(version)?.[0].split(".").map(Number) ?? [];
}
