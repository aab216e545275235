// Ways to keep the same work from running twice at once.

/** Runs jobs one at a time for each key, in the order in which they came. */
export class Lanes {
  readonly #tails = new Map<string, Promise<unknown>>();

  run<Result>(key: string, job: () => Promise<Result>): Promise<Result> {
    const result = (this.#tails.get(key) ?? Promise.resolve()).then(job);
    const release = () => this.#tails.get(key) === tail && this.#tails.delete(key);
    const tail: Promise<unknown> = result.then(release, release);
    this.#tails.set(key, tail);
    return result;
  }

  /** Resolves when no job is left. */
  async drained(): Promise<void> {
    while (this.#tails.size > 0) await Promise.all(this.#tails.values());
  }
}

/**
 * Runs `work` one at a time. Calls made meanwhile share one further run, so each caller's promise settles after a run
 * that began after its call.
 */
export function coalesce(work: () => Promise<void>): () => Promise<void> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<void> | undefined;
  return () => {
    if (!next) {
      next = running.then(() => {
        next = undefined;
        return work();
      });
      running = next.catch(() => undefined);
    }
    return next;
  };
}

/** Callers that ask for the same key while its work is under way share one outcome. */
export function shared<Result>(
  underWay: Map<string, Promise<Result>>,
  key: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const outcome = underWay.get(key) ?? work().finally(() => underWay.delete(key));
  underWay.set(key, outcome);
  return outcome;
}
