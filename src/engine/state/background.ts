import { DroverError, messageOf } from '../../base/errors';
import type { Logger } from '../../base/logger';

/** Work that nobody waits for. Its faults go to the log. */
export class Background {
  #delayingClose = 0;

  constructor(
    private readonly logger: Logger,
    private readonly signal: AbortSignal,
  ) {}

  run(work: Promise<unknown>): void {
    work.catch(this.logFault);
  }

  /** Has a closing engine wait for this short piece of work. Its faults are still the caller's to handle. */
  beforeClosing<Result>(work: Promise<Result>): Promise<Result> {
    this.#delayingClose++;
    return work.finally(() => this.#delayingClose--);
  }

  get mayClose(): boolean {
    return this.#delayingClose === 0;
  }

  readonly logFault = (error: unknown): void => {
    if (this.signal.aborted || (error instanceof Error && error.name === 'AbortError')) return;
    const unexpected = error instanceof Error && !(error instanceof DroverError);
    this.logger.error(unexpected ? String(error.stack) : messageOf(error));
  };
}
