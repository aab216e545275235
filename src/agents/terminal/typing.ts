import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { DroverError } from '../../base/errors';
import { plainText } from '../../base/text';
import type { Activity } from '../../core/session/reading';
import type { Input } from '../../engine/ports/agents';
import { writeId, type Write } from './detector';
import { isAtPrompt, type InputKind } from './memory';
import type { Monitor } from './monitor';
import { ScreenKeys } from './screen-keys';

/** A person who pressed a key this recently is still typing. */
const USER_PAUSE_MS = 3000;
/** A CLI that has been still this long with the text in its box took the Enter for something else. */
const ENTER_AGAIN_MS = 4000;
/** One that has drawn nothing since the Enter has most likely yet to read it, and would act on a second one too. */
const ENTER_UNREAD_MS = 20_000;
const MAX_ENTERS = 3;
/** How long typed text may take to show, with a long prompt on a busy machine. */
const ECHO_WAIT_MS = 30_000;
const COMMAND_SETTLE_MS = 500;

const OPEN_DURING: readonly Activity[] = ['idle', 'limit', 'error'];

interface Typed {
  readonly id: string;
  readonly kind: InputKind;
  readonly keys: string;
  /** A further activity in which it may be typed. */
  readonly during?: Activity;
}

/** The one way in for automatic input. It types only at a prompt that it has just seen to be empty. */
export class Gate {
  constructor(private readonly monitor: Monitor) {}

  get open(): boolean {
    return this.#openTo(OPEN_DURING);
  }

  #openTo(activities: readonly Activity[]): boolean {
    const { verdict, onScreen, pending, exit, judged, userInputAtMs = 0 } = this.#memory;
    if (exit ?? pending ?? this.monitor.now() < userInputAtMs + USER_PAUSE_MS) return false;
    // The verdict stands for a moment after the screen has changed, so both have to agree.
    const agreed =
      activities.includes(verdict.activity) && (activities.includes(onScreen.activity) || judged !== undefined);
    return agreed && (onScreen.input ?? onScreen.dismiss) !== undefined;
  }

  get #memory() {
    return this.monitor.detector.memory;
  }

  async send(input: Input, signal: AbortSignal): Promise<void> {
    const { cli, origin } = this.monitor;
    if (this.#wasTaken(input.id)) return;
    if (this.#memory.taken.length === 0)
      for (const [index, command] of (origin.opening ?? []).entries()) await this.#opening(index, command, signal);
    if (input.kind === 'prompt') {
      const preface = !this.#memory.prompted && origin.preface ? `${origin.preface}\n\n` : '';
      const during = input.duringBackground ? 'background' : undefined;
      return this.#deliver({ ...input, during, keys: this.#promptKeys(input.text, preface) }, signal);
    }
    const command = cli.typing.commands[input.kind];
    if (command === undefined) throw this.#notTaken(`it has no ${input.kind} command`);
    return this.#deliver({ ...input, keys: command }, signal);
  }

  /** A prompt sent through it is part of an answer, so the CLI may still be showing its question above the box. */
  keyboard(signal: AbortSignal): ScreenKeys {
    return new ScreenKeys(this.monitor, signal, (text) =>
      this.#deliver({ id: randomUUID(), kind: 'aside', during: 'question', keys: this.#promptKeys(text) }, signal),
    );
  }

  #promptKeys(text: string, preface = ''): string {
    const plain = plainText(text).trim();
    if (!plain) throw this.#notTaken('the prompt is empty');
    return this.monitor.cli.typing.prompt(plainText(preface) + plain);
  }

  async #deliver(input: Typed, signal: AbortSignal): Promise<void> {
    const { monitor } = this;
    const { id } = input;
    const submitted = (): boolean => this.#memory.pending?.id === id || this.#wasTaken(id);
    let stashed = false;
    if (!submitted()) {
      if (this.#memory.typed !== id) stashed = await this.#emptyPrompt(input.during, signal);
      await this.#type(input, 'submit', signal);
      await monitor.refresh();
    }
    const settled = (): boolean => this.#memory.pending?.id !== id;
    const submittedAtMs = monitor.now();
    let enterAtMs = this.#memory.pending?.atMs ?? submittedAtMs;
    for (let enters = 1; !(await monitor.until(settled, signal, ENTER_AGAIN_MS));) {
      await monitor.refresh();
      const { onScreen, outputAtMs, userInputAtMs = 0 } = this.#memory;
      const dueAtMs = outputAtMs > enterAtMs ? outputAtMs + ENTER_AGAIN_MS : enterAtMs + ENTER_UNREAD_MS;
      const stuck = isAtPrompt(onScreen.activity) && Boolean(onScreen.input) && monitor.now() >= dueAtMs;
      // Enter is pressed again only if the text in the box cannot be a person's draft.
      if (settled() || !stuck || stashed || userInputAtMs > submittedAtMs || enters >= MAX_ENTERS) continue;
      enterAtMs = monitor.now();
      await this.#write({ stage: 'key', kind: input.kind, id: `${id}:enter-${enters++}` }, monitor.typing.submit);
    }
    if (!this.#wasTaken(id)) throw this.#notTaken('it showed no sign of it');
  }

  /** A command such as a change of mode. Nothing confirms it but the box being empty again. */
  async #opening(index: number, command: string, signal: AbortSignal): Promise<void> {
    const id = `opening-${index}`;
    const { pending, typed = id } = this.#memory;
    if (pending ?? typed !== id) return;
    if (this.#memory.typed !== id) await this.#emptyPrompt(undefined, signal);
    await this.#type({ id, kind: 'aside', keys: command }, 'key', signal);
    await delay(COMMAND_SETTLE_MS, undefined, { signal });
    // Going on would send the prompt in a mode that allows more than was asked for.
    if (!(await this.monitor.until(() => !this.#memory.onScreen.input, signal, ECHO_WAIT_MS)))
      throw this.#notTaken('the command that sets its mode stayed in the input box');
  }

  async #type({ id, kind, keys: text }: Typed, stage: 'submit' | 'key', signal: AbortSignal): Promise<void> {
    const { monitor } = this;
    const { enterAfterMs, wouldMisread } = monitor.typing;
    signal.throwIfAborted();
    if (enterAfterMs === undefined) {
      await this.#write({ stage, kind, id }, text + monitor.typing.submit);
      return;
    }
    if (!(await this.#write({ stage: 'text', kind, id }, text)) && this.#memory.typed !== id) return;
    const shown = (): boolean => Boolean(this.#memory.onScreen.input);
    const covered = (): boolean => this.#memory.onScreen.activity === 'dialog';
    const ready = (): boolean => shown() && !wouldMisread?.(this.#memory.onScreen.input ?? '', monitor.detector.view);
    for (;;) {
      await monitor.until(() => ready() || covered(), signal, ECHO_WAIT_MS);
      await delay(enterAfterMs, undefined, { signal });
      await monitor.refresh();
      if (shown()) break;
      if (!covered()) throw this.#notTaken('the text did not show in its input box');
      // A dialog has come up since the text went in, and Enter would accept it. It may also have swallowed the text.
      await this.#untilOpen(OPEN_DURING, signal);
      if (!shown()) await this.#write({ stage: 'key', kind, id: randomUUID() }, text);
    }
    await this.#write({ stage, kind, id }, monitor.typing.submit);
  }

  /** Waits until the box is there, empty and left alone. Says whether a draft had to be put aside. */
  async #emptyPrompt(during: Activity | undefined, signal: AbortSignal): Promise<boolean> {
    const { monitor } = this;
    const { erase, stash } = monitor.typing;
    const screen = this.keyboard(signal);
    for (let stashed = false; ;) {
      await this.#untilOpen(during ? [...OPEN_DURING, during] : OPEN_DURING, signal);
      const { onScreen, userInputAtMs } = this.#memory;
      if (onScreen.input === '') return stashed;
      if (onScreen.input === undefined && onScreen.dismiss) await screen.choose(onScreen.dismiss);
      // Nobody has typed here, so this is a prompt of ours that an interrupt put back.
      else if (userInputAtMs === undefined && erase) await screen.press(erase);
      else if (stash && !stashed) {
        await screen.press(stash);
        stashed = true;
      } else await monitor.until(() => !this.#memory.onScreen.input, signal);
    }
  }

  /** Resolves straight after a fresh reading of the screen has found the gate open. */
  async #untilOpen(activities: readonly Activity[], signal: AbortSignal): Promise<void> {
    const open = (): boolean => this.#openTo(activities);
    for (;;) {
      signal.throwIfAborted();
      await this.monitor.refresh();
      if (open()) return;
      // The end of a pause in the user's typing is no event, so it has to be looked for.
      while (!(await this.monitor.until(open, signal, USER_PAUSE_MS / 4)));
    }
  }

  #write(write: Write, data: string): Promise<boolean> {
    return this.monitor.terminal.write(writeId(write), data);
  }

  #wasTaken(id: string): boolean {
    return this.#memory.taken.some((input) => input.id === id);
  }

  #notTaken(reason: string): DroverError {
    const { title } = this.monitor.cli;
    if (this.#memory.exit) return this.monitor.exited();
    return new DroverError('input_not_taken', `${title} did not take the input: ${reason}. Look at its terminal.`);
  }
}
