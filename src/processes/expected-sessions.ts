/** The engine saves its database between announcing a session and starting it. If the save fails, no start follows. */
const EXPECTED_START_MS = 10_000;

/** Sessions that have been announced and not yet started. */
export class ExpectedSessions {
  readonly #sessions = new Map<string, { readonly waiting: (() => void)[]; readonly timer: NodeJS.Timeout }>();

  add(id: string): void {
    if (this.#sessions.has(id)) return;
    this.#sessions.set(id, { waiting: [], timer: setTimeout(() => this.settle(id), EXPECTED_START_MS) });
  }

  /** Resolves at once for a session that is not expected. */
  arrival(id: string): Promise<void> {
    return new Promise((resolve) => this.#sessions.get(id)?.waiting.push(resolve) ?? resolve());
  }

  settle(id: string): void {
    const { waiting = [], timer } = this.#sessions.get(id) ?? {};
    this.#sessions.delete(id);
    clearTimeout(timer);
    for (const resolve of waiting) resolve();
  }

  settleAll(): void {
    for (const id of this.#sessions.keys()) this.settle(id);
  }
}
