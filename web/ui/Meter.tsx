/** `faint` is a part of `value` that counts for less. */
export function Meter({ label, value, faint = 0, max }: { label: string; value: number; faint?: number; max: number }) {
  const share = (part: number) => ({ width: `${(100 * part) / Math.max(max, value, 1)}%` });
  return (
    <div className="meter" role="meter" aria-label={label} aria-valuenow={value} aria-valuemin={0} aria-valuemax={max}>
      <span style={share(value - faint)} />
      <span style={share(faint)} />
    </div>
  );
}
