import * as z from 'zod';
import type { Logger } from '../base/logger';
import { DAY_MS } from '../base/time';
import { audiences, type Audience } from '../core/task/view';

export const NOTICES_KEY = 'notices';
export const noticesSchema = z.array(
  z.object({ text: z.string(), atMs: z.number(), untold: z.array(z.enum(audiences)) }),
);
type Kept = z.output<typeof noticesSchema>;

/** After this long, news of damage would only puzzle someone who opens the editor for the first time. */
const KEPT_MS = 30 * DAY_MS;
/** One fault can spoil thousands of rows. The log has them all. */
const MAX_NOTICES = 20;

/** What the user must hear about damage. It is stored, since the engine that finds it may be a script's `drover list`. */
export class Notices {
  /** Those that this engine has found. */
  readonly found: string[] = [];
  #kept: Kept = [];
  #save: ((kept: Kept) => void) | undefined;
  #listener: (() => void) | undefined;

  constructor(private readonly logger: Logger) {}

  /** Called once the database is open, with what it has. */
  keepWith(earlier: Kept, save: (kept: Kept) => void): void {
    this.#kept = earlier.filter(({ atMs }) => atMs > Date.now() - KEPT_MS);
    this.#save = save;
    for (const text of this.found) this.#keep(text);
  }

  readonly add = (text: string): void => {
    if (this.found.includes(text)) return;
    this.logger.warn(text);
    if (this.found.length >= MAX_NOTICES) return;
    this.found.push(text);
    this.#keep(text);
    // Damage is found in the middle of a read, which is no time for the engine to react.
    if (this.#listener) queueMicrotask(this.#listener);
  };

  readonly listen = (listener: () => void): void => void (this.#listener = listener);

  readonly take = (audience: Audience): string[] => {
    const due = this.#kept.filter(({ untold }) => untold.includes(audience));
    for (const notice of due) notice.untold = notice.untold.filter((each) => each !== audience);
    if (due.length > 0) this.#save?.(this.#kept);
    return due.map(({ text }) => text);
  };

  #keep(text: string): void {
    const others = this.#kept.filter((notice) => notice.text !== text && notice.untold.length > 0);
    this.#kept = [...others.slice(-2 * MAX_NOTICES), { text, atMs: Date.now(), untold: [...audiences] }];
    this.#save?.(this.#kept);
  }
}
