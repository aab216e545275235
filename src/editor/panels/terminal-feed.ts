import type { Api, Subscription } from '../../api/api';
import type { Frame } from '../../core/session/session';

/** Enough frames on their way to hide a remote window's round trip, and few enough that a flood cannot pile up. */
const FRAMES_IN_FLIGHT = 8;

/** One session's frames on their way to a page. A page that is slow to draw holds back its own frames, not the agent. */
export class TerminalFeed {
  readonly #subscription: Subscription;
  #undrawn = 0;
  #resume?: () => void;

  constructor(
    api: Api,
    readonly session: string,
    readonly view: number,
    post: (frame: Frame) => void,
  ) {
    this.#subscription = api.view(session, (frame) => {
      post(frame);
      if (++this.#undrawn < FRAMES_IN_FLIGHT) return undefined;
      return new Promise((resolve) => (this.#resume = resolve));
    });
  }

  drawn(): void {
    this.#undrawn--;
    this.#resume?.();
  }

  dispose(): void {
    this.#subscription.dispose();
    this.#resume?.();
  }
}
