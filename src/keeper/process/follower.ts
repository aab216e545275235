import type { JournalEntry, Screen } from '../../core/session/terminal';
import type { Channel } from '../wire/channel';
import type { Message } from '../wire/protocol';
import type { Journal } from './journal';

/** An engine's place in the journal. One that stops reading costs no memory: it catches up from disk. */
export class Follower {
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
