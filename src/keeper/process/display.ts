import { maskSecrets } from '../../base/secrets';
import { head } from '../../base/text';
import type { JournalEvent, Screen, Size } from '../../core/session/terminal';
import { Emulator, type EmulatorListener } from '../../terminal/emulator';
import type { FinalScreen } from '../folder/record';

/** A repaint comes in several writes, which this gathers into one screen. */
const SETTLE_MS = 10;
/** Quick enough that a finished turn is seen at once, and few enough that fifty sessions do not load the editor. */
const SCREEN_INTERVAL_MS = 80;
/** A program may say that a frame has begun, and then never finish it. */
const MAX_FRAME_MS = 200;

interface DisplayListener extends EmulatorListener {
  /** Whether anyone wants screens. Rendering them costs more than emulating. */
  followed(): boolean;
  screen(screen: Screen): void;
}

/** The emulated screen, reported when it has changed and no more often than detection needs. */
export class Display {
  readonly #emulator: Emulator;
  readonly #listener: DisplayListener;
  #outputAtMs = Date.now();
  #userInputAtMs: number | undefined;
  #reportedAtMs = -Infinity;
  #due: NodeJS.Timeout | undefined;

  constructor(size: Size, listener: DisplayListener) {
    this.#emulator = new Emulator(size, listener);
    this.#listener = listener;
  }

  get size(): Size {
    return this.#emulator.size;
  }

  output(data: string): void {
    this.#outputAtMs = Date.now();
    this.#emulator.write(data);
    this.#changed();
  }

  typed(): void {
    this.#userInputAtMs = Date.now();
    this.#changed();
  }

  resize({ cols, rows }: Size): void {
    this.#emulator.resize(cols, rows);
    this.#changed();
  }

  screen(): Screen {
    return this.#emulator.screen({
      atMs: Date.now(),
      outputAtMs: this.#outputAtMs,
      userInputAtMs: this.#userInputAtMs,
    });
  }

  snapshot(): FinalScreen['snapshot'] {
    return this.#emulator.snapshot();
  }

  finalScreen(secrets: readonly string[]): FinalScreen {
    const [screen, snapshot] = [this.screen(), this.#emulator.lastSnapshot()];
    const mask = (text: string) => maskSecrets(text, secrets);
    return {
      screen: { ...screen, lines: screen.lines.map(mask), brightLines: screen.brightLines.map(mask) },
      snapshot: { ...snapshot, data: mask(snapshot.data) },
    };
  }

  /** Reports a change now, so that it comes before the entry that follows it. */
  flush(): void {
    if (!this.#due) return;
    clearTimeout(this.#due);
    this.#due = undefined;
    this.#reportedAtMs = performance.now();
    this.#listener.screen(this.screen());
  }

  #changed(): void {
    if (this.#due || !this.#listener.followed()) return;
    const waitMs = Math.max(SETTLE_MS, this.#reportedAtMs + SCREEN_INTERVAL_MS - performance.now());
    this.#reportIn(waitMs, performance.now() + MAX_FRAME_MS);
  }

  #reportIn(waitMs: number, latestMs: number): void {
    this.#due = setTimeout(() => {
      if (this.#emulator.midFrame && performance.now() < latestMs) this.#reportIn(SETTLE_MS, latestMs);
      else this.flush();
    }, waitMs);
  }
}

type Announcement = Extract<JournalEvent, { type: 'title' | 'notification' }>;

const MAX_TEXT_LENGTH = 2000;
/** Several times what the fastest spinner needs. */
const MAX_A_SECOND = 100;

/** Passes on titles and notifications. When there are too many, it keeps only the latest of each kind. */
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
