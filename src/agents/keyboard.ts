// Keys, and what a CLI's rules can do with them.
import { DroverError } from '../base/errors';
import type { ScreenState, View } from './screen';

export const keys = {
  enter: '\r',
  escape: '\x1b',
  tab: '\t',
  up: '\x1b[A',
  down: '\x1b[B',
  control: (letter: string): string => String.fromCharCode(letter.toUpperCase().charCodeAt(0) - 64),
} as const;

/** A bracketed paste. The text must be plain, or it could end the paste itself. */
export const paste = (text: string): string => `\x1b[200~${text}\x1b[201~`;

export interface Typing {
  /** The keys that put a prompt in the box as mere text, whatever it starts or ends with. No Enter. */
  prompt(text: string): string;
  /** Typed as they are, then Enter. */
  readonly commands: Readonly<Partial<Record<'clear' | 'init' | 'compact', string>>>;
  /** If set, Enter waits until the text shows and this long has passed. If not, it goes in the same write. */
  readonly enterAfterMs?: number;
  readonly interrupt: string;
  /** Keys that take some text out of the box. They are repeated until it is empty. */
  readonly erase?: string;
  /** Keys that put a person's draft aside until the next prompt is sent. Without them, input waits. */
  readonly stash?: string;
}

export type ScreenWithView = ScreenState & { readonly view: View };

/** The means to answer what is on the screen. Each call rejects with `answer_not_taken` rather than guess. */
export interface Keyboard {
  readScreen(): Promise<ScreenWithView>;
  /** Resolves once the screen has changed and settled. */
  press(keys: string): Promise<void>;
  /** Waits until the screen shows this. On a busy machine a key can take effect well after some other change. */
  expect(condition: (screen: ScreenWithView) => boolean): Promise<void>;
  /** Moves to the row of `ScreenState.menu` with this label, by arrow keys, and sees that it is selected. */
  select(label: string | RegExp): Promise<void>;
  /** `select`, then Enter. */
  choose(label: string | RegExp): Promise<void>;
  /** Waits for the empty input box and sends a prompt. The engine sees no end of a turn in between. */
  prompt(text: string): Promise<void>;
}

export const answerNotTaken = (reason: string): DroverError =>
  new DroverError('answer_not_taken', `Could not give the answer: ${reason}. Answer in the agent's terminal.`);
