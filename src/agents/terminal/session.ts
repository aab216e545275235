import { randomUUID } from 'node:crypto';
import { Lanes } from '../../base/lanes';
import type { Ask, Reply } from '../../core/question/question';
import type { Reading } from '../../core/session/reading';
import type { AgentSession, Input } from '../../engine/ports/agents';
import type { Limits } from '../../engine/ports/sessions';
import { answerNotTaken, type Keyboard } from '../screen/keyboard';
import { writeId, type Write } from './detector';
import { isAtPrompt, isWorking, screenKey } from './memory';
import type { Monitor } from './monitor';
import { Gate } from './typing';

const ANSWER_WAIT_MS = 15_000;
/** The key can be spent on something else first, such as leaving vim's insert mode or closing a list. */
const INTERRUPT_PRESSES = 3;
const INTERRUPT_WAIT_MS = 4000;

/** A running agent, as the engine uses it. Prompts go in one at a time, and so do answers. */
export class LiveSession implements AgentSession {
  readonly #gate: Gate;
  readonly #lanes = new Lanes();

  constructor(private readonly monitor: Monitor) {
    this.#gate = new Gate(monitor);
  }

  get reading(): Reading {
    return this.monitor.reading;
  }

  get acceptsInput(): boolean {
    return this.#gate.open;
  }

  send(input: Input, signal: AbortSignal): Promise<void> {
    return this.#lanes.run('send', async () => {
      await this.#gate.send(input, signal);
      // The caller goes by `reading` next, which can lag the detector while a transcript is being read.
      const { detector } = this.monitor;
      const caughtUp = (): boolean => this.reading.taken === detector.reading.taken || !!detector.memory.exit;
      await this.monitor.until(caughtUp, signal);
    });
  }

  answer(key: string, reply: Reply, signal: AbortSignal): Promise<void> {
    const { monitor } = this;
    const { detector, cli } = monitor;
    const { memory } = detector;
    const gone = (): boolean => !detector.reading.asks.some((ask) => ask.key === key);
    // The verdict outlasts a dialog by a moment, in which keys would go to whatever took its place.
    const isShown = (ask: Ask): boolean => memory.onScreen.ask !== undefined && ask.key === screenKey(memory);
    // An answer may pass through further pages of a dialog. Wait until the verdict is about none of those.
    const settled = (): boolean => gone() && (!memory.verdict.ask || isShown(memory.verdict.ask));
    const answering = this.#lanes.run('answer', () =>
      monitor.withoutUpdates(async () => {
        const waiting = memory.hookAsks.find(({ ask }) => ask.key === key);
        if (waiting) await monitor.terminal.reply(waiting.hook, cli.hooks?.answer(waiting.body, reply));
        else {
          const keyboard = this.#gate.keyboard(signal);
          await keyboard.awaitDialog();
          const { ask } = memory.verdict;
          if (!ask || gone()) return;
          if (memory.judged && !memory.onScreen.ask)
            throw answerNotTaken(`no rule of ${cli.title} knows this screen, and Drover does not type on a guess`);
          if (isShown(ask)) await this.#answerOnScreen(ask, reply, keyboard);
        }
        if (!(await monitor.until(settled, signal, ANSWER_WAIT_MS)))
          throw answerNotTaken(`${cli.title} is still asking`);
      }),
    );
    return answering.catch((error: unknown) => {
      throw memory.exit ? monitor.exited() : error;
    });
  }

  async #answerOnScreen(ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void> {
    if (ask.kind === 'dialog' && !ask.parts[0]?.multiple && this.monitor.detector.memory.onScreen.menu) {
      if (reply.kind === 'deny') return keyboard.press(keyboard.keys.cancel);
      const label = reply.kind === 'choices' ? (reply.choices[0]?.labels[0] ?? reply.choices[0]?.text) : undefined;
      if (label === undefined) throw answerNotTaken('this dialog needs one of its own choices');
      return keyboard.choose(label);
    }
    return this.monitor.cli.answerOnScreen(ask, reply, keyboard);
  }

  async interrupt(): Promise<boolean> {
    const { monitor } = this;
    const { memory } = monitor.detector;
    const write = (stage: Write['stage'], data: string) =>
      monitor.terminal.write(writeId({ stage, kind: 'aside', id: randomUUID() }), data);
    await monitor.refresh();
    const { turns } = memory;
    // At a prompt the same key means something else, such as going back in the conversation or quitting.
    const stopped = (): boolean =>
      memory.exit !== undefined ||
      memory.turns !== turns ||
      isAtPrompt(memory.verdict.activity) ||
      ['starting', 'dialog'].includes(memory.verdict.activity);
    for (let presses = 0; presses < INTERRUPT_PRESSES && !stopped(); presses += 1) {
      const seenAtWork = isWorking(memory.onScreen.activity) || memory.onScreen.ask !== undefined;
      if (presses === 0 || seenAtWork) await write('interrupt', monitor.typing.interrupt);
      await monitor.until(stopped, monitor.signal, INTERRUPT_WAIT_MS);
      await monitor.refresh();
    }
    // No rule can tell more of a CLI that has gone quiet on a screen that none knows.
    if (stopped() || memory.verdict.activity === 'unknown') return true;
    await write('ignored', '');
    return false;
  }

  screenTail(): { text: string; outputAtMs: number } {
    const { view, memory } = this.monitor.detector;
    return { text: view.lines.join('\n').trimEnd(), outputAtMs: memory.outputAtMs };
  }

  judged(activity: 'idle' | 'plan', evidence: string): void {
    this.monitor.detector.judged({ activity, evidence, text: this.screenTail().text });
    this.monitor.update();
  }

  limit(limits: Limits): Promise<void> {
    return this.monitor.terminal.limit(limits);
  }

  acknowledge(cursor: number): void {
    this.monitor.terminal.acknowledge(cursor);
  }
}
