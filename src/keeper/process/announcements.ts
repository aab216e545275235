import { head } from '../../base/text';
import type { JournalEvent } from '../../core/session/terminal';

type Announcement = Extract<JournalEvent, { type: 'title' | 'notification' }>;

const MAX_TEXT_LENGTH = 2000;
/** Several times what the fastest spinner needs. */
const MAX_A_SECOND = 100;

/** Passes on titles and notifications. Of a flood it keeps the latest of each, so the last word is never lost. */
export class Announcements {
  readonly #record: (event: Announcement) => void;
  readonly #waiting = new Map<Announcement['type'], Announcement>();
  #title: string | undefined;
  #secondStartMs = -Infinity;
  #count = 0;

  constructor(record: (event: Announcement) => void) {
    this.#record = record;
  }

  title(title: string): void {
    if (title !== this.#title) this.#add({ type: 'title', title: head(title, MAX_TEXT_LENGTH) });
    this.#title = title;
  }

  notification(text: string): void {
    this.#add({ type: 'notification', text: head(text, MAX_TEXT_LENGTH) });
  }

  flush(): void {
    for (const event of this.#waiting.values()) this.#record(event);
    this.#waiting.clear();
  }

  #add(event: Announcement): void {
    const nowMs = performance.now();
    if (nowMs - this.#secondStartMs >= 1000) {
      this.flush();
      [this.#secondStartMs, this.#count] = [nowMs, 0];
    }
    if (++this.#count <= MAX_A_SECOND) return this.#record(event);
    if (this.#waiting.size === 0) setTimeout(() => this.flush(), this.#secondStartMs + 1000 - nowMs);
    this.#waiting.set(event.type, event);
  }
}
