import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { DroverError } from '../../base/errors';
import { plainText } from '../../base/text';
import type { Activity } from '../../core/session/reading';
import type { Input } from '../../engine/ports/agents';
import { writeId, type InputKind, type Write } from '../detector/input-id';
import { isReadyForInput } from './memory';
import { keys } from '../keyboard';
import type { Follower } from './monitor';
import { ScreenKeys } from './screen-keys';

/** A person who pressed a key this recently is still typing. */
const USER_PAUSE_MS = 3000;
/** A CLI that has been still this long with the text in its box took the Enter for something else. */
const ENTER_AGAIN_MS = 2000;
const MAX_ENTERS = 3;
/** How long typed text may take to show, with a long prompt on a busy machine. */
const ECHO_WAIT_MS = 30_000;
const COMMAND_SETTLE_MS = 500;

const AT_PROMPT: readonly Activity[] = ['idle', 'limit', 'error'];

interface Typed {
  readonly id: string;
  readonly kind: InputKind;
  readonly keys: string;
  /** An activity, besides a plain rest, in which it may be typed. */
  readonly during?: Activity;
}

/** The one way in for automatic input. It types only at a prompt that it has just seen to be empty. */
export class Gate {
  constructor(private readonly follower: Follower) {}

  get open(): boolean {
    return this.#openTo(AT_PROMPT);
  }

  #openTo(activities: readonly Activity[]): boolean {
    const { verdict, sight, pending, exit, judged, userInputAtMs = 0 } = this.#memory;
    if (exit ?? pending ?? Date.now() < userInputAtMs + USER_PAUSE_MS) return false;
    // The verdict stands for a moment after the screen has changed, so both have to agree.
    const agreed =
      activities.includes(verdict.activity) && (activities.includes(sight.activity) || judged !== undefined);
    return agreed && (sight.input ?? sight.dismiss) !== undefined;
  }

  get #memory() {
    return this.follower.detector.memory;
  }

  async send(input: Input, signal: AbortSignal): Promise<void> {
    const { cli, origin } = this.follower;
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

  /** A prompt that is part of an answer. The CLI may still be showing its question above the box. */
  aside(text: string, signal: AbortSignal): Promise<void> {
    return this.#deliver({ id: randomUUID(), kind: 'aside', during: 'question', keys: this.#promptKeys(text) }, signal);
  }

  #promptKeys(text: string, preface = ''): string {
    const plain = plainText(text).trim();
    if (!plain) throw this.#notTaken('the prompt is empty');
    return this.follower.cli.typing.prompt(plainText(preface) + plain);
  }

  async #deliver(input: Typed, signal: AbortSignal): Promise<void> {
    const { follower } = this;
    const { id } = input;
    const submitted = (): boolean => this.#memory.pending?.id === id || this.#wasTaken(id);
    let stashed = false;
    if (!submitted()) {
      if (this.#memory.typed !== id) stashed = await this.#emptyPrompt(input.during, signal);
      await this.#type(input, 'submit', signal);
      await follower.refresh();
    }
    const settled = (): boolean => this.#memory.pending?.id !== id;
    const submittedAtMs = Date.now();
    for (let enters = 1; !(await follower.until(settled, signal, ENTER_AGAIN_MS));) {
      await follower.refresh();
      const { sight, outputAtMs, userInputAtMs = 0 } = this.#memory;
      const stuck = isReadyForInput(sight.activity) && Boolean(sight.input) && Date.now() - outputAtMs >= ENTER_AGAIN_MS;
      // What is in the box is ours only if no draft can have come back into it.
      if (settled() || !stuck || stashed || userInputAtMs > submittedAtMs || enters >= MAX_ENTERS) continue;
      await this.#write({ stage: 'key', kind: input.kind, id: `${id}:enter-${enters++}` }, keys.enter);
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
    await this.follower.until(() => this.#memory.sight.input === '', signal, ECHO_WAIT_MS);
  }

  async #type({ id, kind, keys: text }: Typed, stage: 'submit' | 'key', signal: AbortSignal): Promise<void> {
    const { follower } = this;
    const { enterAfterMs } = follower.cli.typing;
    signal.throwIfAborted();
    if (enterAfterMs === undefined) {
      await this.#write({ stage, kind, id }, text + keys.enter);
      return;
    }
    if (!(await this.#write({ stage: 'text', kind, id }, text)) && this.#memory.typed !== id) return;
    const shown = (): boolean => Boolean(this.#memory.sight.input);
    const covered = (): boolean => this.#memory.sight.activity === 'dialog';
    for (;;) {
      await follower.until(() => shown() || covered(), signal, ECHO_WAIT_MS);
      await delay(enterAfterMs, undefined, { signal });
      await follower.refresh();
      if (shown()) break;
      if (!covered()) throw this.#notTaken('the text did not show in its input box');
      // A dialog has come up since the text went in, and Enter would accept it. It may also have swallowed the text.
      await this.#untilOpen(AT_PROMPT, signal);
      if (!shown()) await this.#write({ stage: 'key', kind, id: randomUUID() }, text);
    }
    await this.#write({ stage, kind, id }, keys.enter);
  }

  /** Waits until the box is there, empty and left alone. Says whether a draft had to be put aside. */
  async #emptyPrompt(during: Activity | undefined, signal: AbortSignal): Promise<boolean> {
    const { follower } = this;
    const { erase, stash } = follower.cli.typing;
    const screen = new ScreenKeys(follower, signal);
    for (let stashed = false; ;) {
      await this.#untilOpen(during ? [...AT_PROMPT, during] : AT_PROMPT, signal);
      const { sight, userInputAtMs } = this.#memory;
      if (sight.input === '') return stashed;
      if (sight.input === undefined && sight.dismiss) await screen.choose(sight.dismiss);
      // Nobody has typed here, so this is a prompt of ours that an interrupt put back.
      else if (userInputAtMs === undefined && erase) await screen.press(erase);
      else if (stash && !stashed) {
        await screen.press(stash);
        stashed = true;
      } else await follower.until(() => !this.#memory.sight.input, signal);
    }
  }

  /** Resolves straight after a fresh look at the screen has found the gate open. */
  async #untilOpen(activities: readonly Activity[], signal: AbortSignal): Promise<void> {
    const open = (): boolean => this.#openTo(activities);
    for (;;) {
      signal.throwIfAborted();
      await this.follower.refresh();
      if (open()) return;
      // The end of a pause in the user's typing is no event, so it has to be looked for.
      while (!(await this.follower.until(open, signal, USER_PAUSE_MS / 4)));
    }
  }

  #write(write: Write, data: string): Promise<boolean> {
    return this.follower.terminal.write(writeId(write), data);
  }

  #wasTaken(id: string): boolean {
    return this.#memory.taken.some((input) => input.id === id);
  }

  #notTaken(reason: string): DroverError {
    const { title } = this.follower.cli;
    if (this.#memory.exit) return this.follower.exited();
    return new DroverError('input_not_taken', `${title} did not take the input: ${reason}. Look at its terminal.`);
  }
}
