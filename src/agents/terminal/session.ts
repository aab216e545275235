import { randomUUID } from 'node:crypto';
import { Lanes } from '../../base/lanes';
import type { Ask, Reply } from '../../core/question/question';
import type { Reading } from '../../core/session/reading';
import type { AgentSession, Input } from '../../engine/ports/agents';
import type { Limits } from '../../engine/ports/sessions';
import type { Keyboard } from '../cli';
import { writeId } from '../detector/input-id';
import { isReadyForInput, screenKey } from './memory';
import { keys } from '../keyboard';
import type { Follower } from './monitor';
import { Gate } from './typing';
import { answerNotTaken, ScreenKeys } from './screen-keys';

const ANSWER_WAIT_MS = 15_000;

/** The engine's hold on a running agent. Prompts take turns, and so do answers. */
export class LiveSession implements AgentSession {
  readonly #gate: Gate;
  readonly #lanes = new Lanes();

  constructor(private readonly follower: Follower) {
    this.#gate = new Gate(follower);
  }

  get reading(): Reading {
    return this.follower.reading;
  }

  get acceptsInput(): boolean {
    return this.#gate.open;
  }

  send(input: Input, signal: AbortSignal): Promise<void> {
    return this.#lanes.run('send', async () => {
      await this.#gate.send(input, signal);
      // The caller goes by `reading` next, which can lag the detector while a transcript is being read.
      await this.follower.until(
        () =>
          this.reading.taken === this.follower.detector.reading.taken ||
          this.follower.detector.memory.exit !== undefined,
        signal,
      );
    });
  }

  answer(key: string, reply: Reply, signal: AbortSignal): Promise<void> {
    const { follower } = this;
    const { detector, cli } = follower;
    const { memory } = detector;
    const gone = (): boolean => !detector.reading.asks.some((ask) => ask.key === key);
    // The verdict outlasts a dialog by a moment, in which keys would go to whatever took its place.
    const onScreen = (ask: Ask): boolean => memory.sight.ask !== undefined && ask.key === screenKey(memory);
    // An answer may pass through further pages, and none of those is left to be reported.
    const settled = (): boolean => gone() && (!memory.verdict.ask || onScreen(memory.verdict.ask));
    const answering = this.#lanes.run('answer', () =>
      follower.unobserved(async () => {
        const held = memory.held.find(({ ask }) => ask.key === key);
        if (held) await follower.terminal.reply(held.hook, cli.hooks?.answer(held.body, reply));
        else {
          await new ScreenKeys(follower, signal).awaitDialog();
          const { ask } = memory.verdict;
          if (!ask || gone()) return;
          if (memory.judged && !memory.sight.ask)
            throw answerNotTaken(`no rule of ${cli.title} knows this screen, and Drover does not type on a guess`);
          if (onScreen(ask)) await this.#answerOnScreen(ask, reply, signal);
        }
        if (!(await follower.until(settled, signal, ANSWER_WAIT_MS)))
          throw answerNotTaken(`${cli.title} is still asking`);
      }),
    );
    return answering.catch((error: unknown) => {
      throw memory.exit ? follower.exited() : error;
    });
  }

  async #answerOnScreen(ask: Ask, reply: Reply, signal: AbortSignal): Promise<void> {
    const screen = new ScreenKeys(this.follower, signal);
    if (ask.kind === 'dialog' && this.follower.detector.memory.sight.menu) {
      if (reply.kind === 'deny') return screen.press(keys.escape);
      const label = reply.kind === 'choices' ? (reply.choices[0]?.labels[0] ?? reply.choices[0]?.text) : undefined;
      if (label === undefined) throw answerNotTaken('this dialog needs one of its own choices');
      return screen.choose(label);
    }
    const keyboard: Keyboard = {
      look: () => screen.look(),
      press: (data) => screen.press(data),
      expect: (holds) => screen.expect(holds),
      select: (label) => screen.select(label),
      choose: (label) => screen.choose(label),
      prompt: (text) => this.#gate.aside(text, signal),
    };
    return this.follower.cli.answerOnScreen(ask, reply, keyboard);
  }

  async interrupt(): Promise<void> {
    const { detector, terminal, cli } = this.follower;
    await this.follower.refresh();
    // At a prompt the same key means something else, such as going back in the conversation or quitting.
    const { activity } = detector.memory.verdict;
    if (isReadyForInput(activity) || activity === 'starting' || activity === 'dialog') return;
    await terminal.write(writeId({ stage: 'interrupt', kind: 'aside', id: randomUUID() }), cli.typing.interrupt);
  }

  screenTail(): { text: string; outputAtMs: number } {
    const { view, memory } = this.follower.detector;
    return { text: view.lines.join('\n').trimEnd(), outputAtMs: memory.outputAtMs };
  }

  judged(activity: 'idle' | 'plan', evidence: string): void {
    this.follower.detector.judged({ activity, evidence, text: this.screenTail().text });
    this.follower.update();
  }

  limit(limits: Limits): Promise<void> {
    return this.follower.terminal.limit(limits);
  }

  acknowledge(cursor: number): void {
    this.follower.terminal.acknowledge(cursor);
  }
}
