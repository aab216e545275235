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
