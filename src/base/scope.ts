import { setMaxListeners } from 'node:events';

/** An abortable lifetime inside others. Unlike `AbortSignal.any`, it leaves no trace on them once it has ended. */
export class Scope {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;

  constructor(...parents: (AbortSignal | undefined)[]) {
    // Everything in the scope listens to it, and each listener is removed when its owner ends.
    setMaxListeners(0, this.signal);
    for (const parent of parents) {
      if (parent?.aborted) this.end(parent.reason);
      if (!parent || this.signal.aborted) continue;
      const follow = () => this.end(parent.reason);
      parent.addEventListener('abort', follow);
      this.signal.addEventListener('abort', () => parent.removeEventListener('abort', follow));
    }
  }

  end(reason?: unknown): void {
    this.#controller.abort(reason);
  }
}

/** Runs `work` in a scope that ends with it. */
export async function scoped<Result>(parent: AbortSignal, work: (scope: Scope) => Promise<Result>): Promise<Result> {
  const scope = new Scope(parent);
  try {
    return await work(scope);
  } finally {
    scope.end();
  }
}

/** Stops waiting for `promise` when `signal` aborts, and rejects with the signal's reason. */
export function unlessAborted<Value>(promise: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason as Error);
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort);
    void promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
