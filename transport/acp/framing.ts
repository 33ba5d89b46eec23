const NEWLINE = 0x0a;

/** Cuts a byte stream into runs of whole lines, in time linear in its length however it is chunked. */
export class LineFramer {
  private readonly maxLineBytes: number;
  private readonly onOversize: () => void;
  private partial: Buffer[] = [];
  private partialBytes = 0;
  private skipping = false;

  /** A line longer than `maxLineBytes` is reported as soon as that is known, and passed over. */
  constructor(maxLineBytes: number, onOversize: () => void) {
    this.maxLineBytes = maxLineBytes;
    this.onOversize = onOversize;
  }

  /** The lines that this chunk completes, each with its newline. */
  push(chunk: Buffer): string {
    // Lines wholly inside a chunk are not measured, so no chunk may be able to hold one that is too long.
    if (chunk.length > this.maxLineBytes) {
      const half = chunk.length >> 1;
      return this.push(chunk.subarray(0, half)) + this.push(chunk.subarray(half));
    }
    const firstEnd = chunk.indexOf(NEWLINE);
    this.hold(firstEnd < 0 ? chunk : chunk.subarray(0, firstEnd));
    if (firstEnd < 0) return "";
    const end = chunk.lastIndexOf(NEWLINE) + 1;
    const lines = Buffer.concat([...this.partial, chunk.subarray(this.skipping ? firstEnd + 1 : firstEnd, end)]);
    [this.partial, this.partialBytes, this.skipping] = [[], 0, false];
    this.hold(chunk.subarray(end));
    return lines.toString();
  }

  private hold(bytes: Buffer): void {
    if (this.skipping || bytes.length === 0) return;
    this.partial.push(bytes);
    this.partialBytes += bytes.length;
    if (this.partialBytes <= this.maxLineBytes) return;
    [this.partial, this.skipping] = [[], true];
    this.onOversize();
  }
}
