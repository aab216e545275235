/** Listeners that each stay until their signal aborts. One that throws does not stop the others. */
export class Listeners<Value> {
  readonly #listeners = new Set<{ hear: (value: Value) => void }>();

  constructor(private readonly onError: (error: unknown) => void) {}

  add(hear: (value: Value) => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    const entry = { hear };
    this.#listeners.add(entry);
    signal.addEventListener('abort', () => this.#listeners.delete(entry), { once: true });
  }

  tell(value: Value): void {
    for (const entry of [...this.#listeners]) {
      try {
        if (this.#listeners.has(entry)) entry.hear(value);
      } catch (error) {
        this.onError(error);
      }
    }
  }
}
