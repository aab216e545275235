import { setMaxListeners } from 'node:events';

/** An abortable lifetime inside another. Ending it leaves nothing attached to its parent. */
export class Scope {
  private readonly controller = new AbortController();
  readonly signal = this.controller.signal;

  constructor(parent?: AbortSignal) {
    // Everything in the scope listens to it, and each listener is removed when its owner ends.
    setMaxListeners(0, this.signal);
    if (!parent) return;
    const follow = () => this.end(parent.reason);
    if (parent.aborted) follow();
    else parent.addEventListener('abort', follow);
    this.signal.addEventListener('abort', () => parent.removeEventListener('abort', follow));
  }

  end(reason?: unknown): void {
    this.controller.abort(reason);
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

/** Listeners that each stay until their signal aborts. One that throws does not stop the others. */
export class Listeners<Value> {
  private readonly listeners = new Set<{ hear: (value: Value) => void }>();

  constructor(private readonly onError: (error: unknown) => void) {}

  add(hear: (value: Value) => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    const entry = { hear };
    this.listeners.add(entry);
    signal.addEventListener('abort', () => this.listeners.delete(entry), { once: true });
  }

  tell(value: Value): void {
    for (const entry of [...this.listeners]) {
      try {
        if (this.listeners.has(entry)) entry.hear(value);
      } catch (error) {
        this.onError(error);
      }
    }
  }
}
