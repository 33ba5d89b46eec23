const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 120;
/** A quick turn shows nothing. */
const QUIET_MS = 400;

/** A line on the terminal that says what is being waited for. It is erased before anything else is printed. */
export class WaitingLine {
  private readonly began = Date.now();
  private readonly timer = setInterval(() => this.draw(), FRAME_MS).unref();
  private label?: string;
  private since = 0;
  private frame = 0;
  private visible = false;

  show(label: string): void {
    this.label = label;
    this.since = Date.now();
  }

  hide(): void {
    if (this.visible) process.stderr.write("\r\x1b[K");
    this.visible = false;
    this.label = undefined;
  }

  stop(): void {
    this.hide();
    clearInterval(this.timer);
  }

  private draw(): void {
    if (!this.label || Date.now() - this.since < QUIET_MS) return;
    const seconds = Math.floor((Date.now() - this.began) / 1000);
    process.stderr.write(`\r\x1b[K${FRAMES[this.frame++ % FRAMES.length]} ${this.label} (${seconds}s)`);
    this.visible = true;
  }
}
