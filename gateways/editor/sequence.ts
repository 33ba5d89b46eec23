/** Runs steps one after another, whether or not they fail. */
export class Sequence {
  settled: Promise<unknown> = Promise.resolve();

  run<T>(step: () => Promise<T>): Promise<T> {
    const done = this.settled.then(step);
    this.settled = Promise.allSettled([done]);
    return done;
  }
}
