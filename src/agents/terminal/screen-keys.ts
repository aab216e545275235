import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { answerNotTaken, type BoundKeys, type Keyboard, type ScreenWithView } from '../screen/keyboard';
import type { Menu } from '../screen/screen';
import { unspaced } from '../screen/screen-text';
import { writeId } from './detector';
import type { Monitor } from './monitor';

/** How long a key may take to show on a busy machine. */
const CHANGE_WAIT_MS = 10_000;
/** A frame can come in pieces this far apart. A screen that keeps changing is taken as it is after a few. */
const FRAME_MS = 80;
const MAX_FRAMES = 4;
/** A CLI ignores keys as a dialog opens, lest a person who was typing answer it by accident. */
const DIALOG_DEAF_MS = 700;

/** Presses keys and watches what each one does. */
export class ScreenKeys implements Keyboard {
  constructor(
    private readonly monitor: Monitor,
    private readonly signal: AbortSignal,
    readonly prompt: Keyboard['prompt'],
  ) {}

  get keys(): BoundKeys {
    return this.monitor.typing;
  }

  async readScreen(): Promise<ScreenWithView> {
    await this.monitor.refresh();
    const { memory, view } = this.monitor.detector;
    return { ...memory.onScreen, view };
  }

  /** Waits until a dialog that has just opened takes keys, and reads the screen again. */
  async awaitDialog(): Promise<void> {
    const { monitor, signal } = this;
    await delay(Math.max(0, monitor.detector.memory.onScreenSinceMs + DIALOG_DEAF_MS - monitor.now()), undefined, {
      signal,
    });
    await monitor.refresh();
  }

  async press(data: string): Promise<void> {
    const { monitor, signal } = this;
    const changeFrom = (picture: string, waitMs: number) =>
      monitor.until(() => monitor.detector.memory.exit !== undefined || this.#picture() !== picture, signal, waitMs);
    signal.throwIfAborted();
    const before = this.#picture();
    await monitor.terminal.write(writeId({ stage: 'key', kind: 'aside', id: randomUUID() }), data);
    if (!(await changeFrom(before, CHANGE_WAIT_MS))) throw answerNotTaken('the screen did not respond to a key');
    for (let frame = 0; frame < MAX_FRAMES && (await changeFrom(this.#picture(), FRAME_MS));) frame += 1;
    await monitor.refresh();
  }

  async expect(condition: (screen: ScreenWithView) => boolean): Promise<void> {
    const { detector } = this.monitor;
    const shows = (): boolean => condition({ ...detector.memory.onScreen, view: detector.view });
    if (!(await this.monitor.until(shows, this.signal, CHANGE_WAIT_MS)))
      throw answerNotTaken('a key did not have the expected effect');
  }

  async select(label: string | RegExp): Promise<void> {
    const menu = (): Menu | undefined => this.monitor.detector.memory.onScreen.menu;
    await this.awaitDialog();
    for (let presses = 2 * (menu()?.labels.length ?? 0); ; presses -= 1) {
      const { labels = [], selected = 0 } = menu() ?? {};
      const wanted = labels.findIndex((each) => matches(each, label));
      if (wanted < 0)
        throw answerNotTaken(`the screen offers no "${typeof label === 'string' ? label : label.source}"`);
      if (wanted === selected) return;
      if (presses <= 0) throw answerNotTaken('the selection would not move');
      await this.press(wanted > selected ? this.keys.down : this.keys.up);
      // The screen may have changed for another reason, such as a blinking dot, with the key still on its way.
      const moved = (): boolean => menu() !== undefined && menu()?.selected !== selected;
      await this.monitor.until(moved, this.signal, CHANGE_WAIT_MS / 4);
    }
  }

  async choose(label: string | RegExp): Promise<void> {
    await this.select(label);
    await this.press(this.keys.accept);
  }

  #picture(): string {
    const { lines, cursor } = this.monitor.detector.view;
    return `${cursor.row},${cursor.col}\n${lines.join('\n')}`;
  }
}

const matches = (shown: string, label: string | RegExp): boolean =>
  typeof label === 'string' ? unspaced(shown) === unspaced(label) : label.test(shown);
