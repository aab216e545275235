import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { DroverError } from '../../base/errors';
import type { Keyboard, Menu } from '../cli';
import { writeId } from '../detector/input-id';
import { keys } from '../keyboard';
import { unspaced } from '../wrapped-text';
import type { Follower } from './monitor';

/** How long a key may take to show on a busy machine. */
const CHANGE_WAIT_MS = 10_000;
/** A frame can come in pieces this far apart. A screen that never rests is taken as it is after a few. */
const FRAME_MS = 80;
const MAX_FRAMES = 4;
/** A CLI ignores keys as a dialog opens, lest a person who was typing answer it by accident. */
const DIALOG_DEAF_MS = 700;

export const answerNotTaken = (reason: string): DroverError =>
  new DroverError('answer_not_taken', `Could not give the answer: ${reason}. Answer in the agent's terminal.`);

/** Presses keys and watches what each one does. */
export class ScreenKeys implements Omit<Keyboard, 'prompt'> {
  constructor(
    private readonly follower: Follower,
    private readonly signal: AbortSignal,
  ) {}

  async look(): ReturnType<Keyboard['look']> {
    await this.follower.refresh();
    const { memory, view } = this.follower.detector;
    return { ...memory.sight, view };
  }

  /** Waits until what is on the screen will listen, and looks at it again. */
  async awaitDialog(): Promise<void> {
    const { follower, signal } = this;
    await delay(Math.max(0, follower.detector.memory.sightAtMs + DIALOG_DEAF_MS - Date.now()), undefined, { signal });
    await follower.refresh();
  }

  async press(data: string): Promise<void> {
    const { follower, signal } = this;
    const changeFrom = (picture: string, waitMs: number) =>
      follower.until(() => follower.detector.memory.exit !== undefined || this.#picture() !== picture, signal, waitMs);
    signal.throwIfAborted();
    const before = this.#picture();
    await follower.terminal.write(writeId({ stage: 'key', kind: 'aside', id: randomUUID() }), data);
    if (!(await changeFrom(before, CHANGE_WAIT_MS))) throw answerNotTaken('the screen did not respond to a key');
    for (let frame = 0; frame < MAX_FRAMES && (await changeFrom(this.#picture(), FRAME_MS));) frame += 1;
    await follower.refresh();
  }

  async expect(holds: Parameters<Keyboard['expect']>[0]): Promise<void> {
    const { detector } = this.follower;
    const shows = (): boolean => holds({ ...detector.memory.sight, view: detector.view });
    if (!(await this.follower.until(shows, this.signal, CHANGE_WAIT_MS)))
      throw answerNotTaken('a key did not have the expected effect');
  }

  async select(label: string | RegExp): Promise<void> {
    const menu = (): Menu | undefined => this.follower.detector.memory.sight.menu;
    await this.awaitDialog();
    for (let moves = 2 * (menu()?.labels.length ?? 0); ; moves -= 1) {
      const { labels = [], selected = 0 } = menu() ?? {};
      const wanted = labels.findIndex((each) => matches(each, label));
      if (wanted < 0)
        throw answerNotTaken(`the screen offers no "${typeof label === 'string' ? label : label.source}"`);
      if (wanted === selected) return;
      if (moves <= 0) throw answerNotTaken('the selection would not move');
      await this.press(wanted > selected ? keys.down : keys.up);
      // The screen may have changed for another reason, such as a blinking dot, with the key still on its way.
      await this.follower.until(
        () => menu() !== undefined && menu()?.selected !== selected,
        this.signal,
        CHANGE_WAIT_MS / 4,
      );
    }
  }

  async choose(label: string | RegExp): Promise<void> {
    await this.select(label);
    await this.press(keys.enter);
  }

  #picture(): string {
    const { lines, cursor } = this.follower.detector.view;
    return `${cursor.row},${cursor.col}\n${lines.join('\n')}`;
  }
}

const matches = (shown: string, label: string | RegExp): boolean =>
  typeof label === 'string' ? unspaced(shown) === unspaced(label) : label.test(shown);
