/** The last bytes of a command's output, in memory bounded by the limit. */
export class OutputTail {
  private readonly limit: number;
  private chunks: Buffer[] = [];
  private held = 0;
  private total = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.held += chunk.length;
    this.total += chunk.length;
    if (this.held > this.limit * 2) this.compact();
  }

  read(): { output: string; truncated: boolean } {
    const bytes = this.compact();
    const truncated = this.total > bytes.length;
    // ACP wants the cut at a character boundary, so UTF-8 continuation bytes at the front go too.
    const start = truncated ? bytes.findIndex((byte) => (byte & 0xc0) !== 0x80) : 0;
    return { output: start < 0 ? "" : bytes.toString("utf8", start), truncated };
  }

  private compact(): Buffer {
    const bytes = Buffer.concat(this.chunks).subarray(Math.max(0, this.held - this.limit));
    [this.chunks, this.held] = [[bytes], bytes.length];
    return bytes;
  }
}
