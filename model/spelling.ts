/** The candidate that `word` is most like, and how many single-letter edits away it is. */
export function nearest(word: string, candidates: readonly string[]): { word: string; edits: number } {
  const plain = (text: string) => text.toLowerCase().replaceAll(/[-_ ]/g, "").slice(0, 64);
  return candidates
    .map((candidate) => ({ word: candidate, edits: editDistance(plain(word), plain(candidate)) }))
    .reduce((best, next) => (next.edits < best.edits ? next : best));
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++)
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + Number(a[i] !== b[j])));
    row = next;
  }
  return row[b.length]!;
}
