import type { Exit } from '../../core/session/exit';
import type { Frame } from '../../core/session/session';
import type { Size } from '../../core/session/terminal';
import type { Channel } from '../wire/channel';
import type { Message } from '../wire/protocol';

/** An echo goes at once; what follows it within about a display's frame goes together. */
const BATCH_MS = 12;
/** Nobody reads faster than this. Beyond it, a few snapshots a second show as much and cost the editor far less. */
const WINDOW_MS = 250;
const MAX_WINDOW_LENGTH = 512 * 1024;

/** One viewer's frames. The program never waits for it: a viewer that falls behind starts again from a snapshot. */
export class Feed {
  readonly #channel: Channel<Message>;
  readonly #snapshot: () => Frame;
  #pending = '';
  #stale = true;
  #windowStartMs = 0;
  #windowLength = 0;
  #rest: NodeJS.Timeout | undefined;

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
    if (this.#stale) this.#restFor(WINDOW_MS);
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
    if (this.#rest || this.#channel.congested || !this.#channel.open) return;
    if (this.#flush()) this.#restFor(BATCH_MS);
  }

  #restFor(durationMs: number): void {
    clearTimeout(this.#rest);
    this.#rest = setTimeout(() => {
      this.#rest = undefined;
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
