/** Takes from whichever source is ready. None is asked for more until what it gave last has been dealt with. */
export async function* merged<T>(sources: AsyncGenerator<T>[], stop: () => void): AsyncGenerator<T> {
  // `Promise.race` would pile up reactions on a source that stays quiet.
  const ready: { source: AsyncGenerator<T>; step: Promise<IteratorResult<T>> }[] = [];
  let wake: (() => void) | undefined;
  const ask = (source: AsyncGenerator<T>) => {
    const step = source.next();
    const arrive = () => (ready.push({ source, step }), wake?.());
    step.then(arrive, arrive);
  };
  sources.forEach(ask);
  try {
    for (let open = sources.length; open > 0;) {
      if (ready.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      const { source, step } = ready.shift()!;
      const { done, value } = await step;
      if (done) open--;
      else {
        yield value;
        ask(source);
      }
    }
  } finally {
    stop();
    await Promise.allSettled(sources.map((source) => source.return(undefined)));
  }
}
