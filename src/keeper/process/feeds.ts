import type { Exit } from '../../core/session/exit';
import type { Frame } from '../../core/session/session';
import type { JournalEntry, Screen, Size } from '../../core/session/terminal';
import type { Journal } from '../folder/journal';
import type { Channel, Message } from '../wire';

/** The first output is sent at once, so typing feels quick. What follows within this time is sent as one batch. */
const BATCH_MS = 12;
/** Nobody reads faster than this. Beyond it, a few snapshots a second show as much and cost the editor far less. */
const WINDOW_MS = 250;
const MAX_WINDOW_LENGTH = 512 * 1024;

/** Sends an engine the journal's entries and the screen. If it falls behind, it later catches up from disk. */
export class JournalFeed {
  readonly #channel: Channel<Message>;
  readonly #journal: Journal;
  readonly #screen: () => Screen;
  #cursor: number;
  #behind = true;
  #waiting: (() => void)[] = [];

  constructor(channel: Channel<Message>, journal: Journal, cursor: number, screen: () => Screen) {
    this.#channel = channel;
    this.#journal = journal;
    this.#screen = screen;
    this.#cursor = cursor;
    channel.onDrain(() => this.#catchUp());
    this.#catchUp();
  }

  /** Resolves once every entry so far, and then the screen, have been sent. */
  caughtUp(): Promise<void> {
    return this.#behind ? new Promise((resolve) => this.#waiting.push(resolve)) : Promise.resolve();
  }

  entry(entry: JournalEntry): void {
    if (this.#keepsUp()) this.#send(entry);
  }

  screen(screen: Screen): void {
    if (this.#keepsUp()) this.#channel.send({ type: 'screen', screen });
  }

  #keepsUp(): boolean {
    this.#behind ||= this.#channel.congested;
    return !this.#behind;
  }

  #catchUp(): void {
    if (!this.#behind) return;
    for (const entry of this.#journal.after(this.#cursor)) {
      if (this.#channel.congested) return;
      // Nothing follows an exit.
      if (entry.type === 'exit') this.#channel.send({ type: 'screen', screen: this.#screen() });
      this.#send(entry);
    }
    this.#behind = false;
    this.#channel.send({ type: 'screen', screen: this.#screen() });
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  #send(entry: JournalEntry): void {
    this.#cursor = entry.seq;
    this.#channel.send({ type: 'entry', entry });
  }
}

/** One viewer's frames. The program never waits for it: a viewer that falls behind starts again from a snapshot. */
export class ViewerFeed {
  readonly #channel: Channel<Message>;
  readonly #snapshot: () => Frame;
  #pending = '';
  #stale = true;
  #windowStartMs = 0;
  #windowLength = 0;
  #pause: NodeJS.Timeout | undefined;

  constructor(channel: Channel<Message>, snapshot: () => Frame) {
    this.#channel = channel;
    this.#snapshot = snapshot;
    channel.onDrain(() => this.#tick());
    this.#tick();
  }

  output(data: string): void {
    if (this.#stale) return;
    const nowMs = performance.now();
    if (nowMs - this.#windowStartMs > WINDOW_MS) [this.#windowStartMs, this.#windowLength] = [nowMs, 0];
    this.#windowLength += data.length;
    this.#stale = this.#windowLength > MAX_WINDOW_LENGTH || this.#channel.congested;
    this.#pending = this.#stale ? '' : this.#pending + data;
    if (this.#stale) this.#pauseFor(WINDOW_MS);
    else this.#tick();
  }

  resize(size: Size): void {
    if (this.#stale) return;
    this.#flush();
    this.#send({ type: 'resize', ...size });
  }

  end(exit: Exit): void {
    this.#flush();
    this.#send({ type: 'end', exit });
  }

  #tick(): void {
    if (this.#pause || this.#channel.congested || !this.#channel.open) return;
    if (this.#flush()) this.#pauseFor(BATCH_MS);
  }

  #pauseFor(durationMs: number): void {
    clearTimeout(this.#pause);
    this.#pause = setTimeout(() => {
      this.#pause = undefined;
      this.#tick();
    }, durationMs);
  }

  #flush(): boolean {
    if (!this.#stale && this.#pending === '') return false;
    this.#send(this.#stale ? this.#snapshot() : { type: 'output', data: this.#pending });
    [this.#stale, this.#pending] = [false, ''];
    return true;
  }

  #send(frame: Frame): void {
    this.#channel.send({ type: 'frame', frame });
  }
}
