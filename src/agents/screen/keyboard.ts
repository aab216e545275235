// Keys, and what a CLI's rules can do with them.
import * as z from 'zod';
import { DroverError } from '../../base/errors';
import type { ScreenState, View } from './screen';

export const keys = {
  enter: '\r',
  escape: '\x1b',
  tab: '\t',
  up: '\x1b[A',
  down: '\x1b[B',
  control: (letter: string): string => String.fromCharCode(letter.toUpperCase().charCodeAt(0) - 64),
} as const;

const KEY_CODES: Readonly<Record<string, number>> = { enter: 13, escape: 27, tab: 9, space: 32, backspace: 127 };
/** Keys that a terminal sends as a number and a last letter, with the modifiers between them. */
const KEY_SEQUENCES: Readonly<Record<string, string>> = {
  ...{ up: '1A', down: '1B', right: '1C', left: '1D', end: '1F', home: '1H', insert: '2~', delete: '3~' },
  ...{ pageup: '5~', pagedown: '6~', f1: '11~', f2: '12~', f3: '13~', f4: '14~', f5: '15~', f6: '17~' },
  ...{ f7: '18~', f8: '19~', f9: '20~', f10: '21~', f11: '23~', f12: '24~' },
};
const MODIFIERS: Readonly<Record<string, number>> = { shift: 1, alt: 2, ctrl: 4, cmd: 8 };
const SYNONYMS: Readonly<Record<string, string>> = {
  ...{ return: 'enter', esc: 'escape', control: 'ctrl', opt: 'alt', option: 'alt', meta: 'alt' },
  ...{ command: 'cmd', super: 'cmd', win: 'cmd' },
};

/**
 * What a terminal sends for a key named as `ctrl+enter`, or for several with spaces between. Modified keys take the
 * form of the kitty protocol, which all the built-in CLIs read. Nothing if it has no such key.
 */
export function keyNamed(name: string): string | undefined {
  const strokes = name.trim().toLowerCase().split(/\s+/).map(stroke);
  return strokes.includes(undefined) ? undefined : strokes.join('');
}

function stroke(name: string): string | undefined {
  const modifiers = name.split('+').map((word) => SYNONYMS[word] ?? word);
  const key = modifiers.pop() ?? '';
  const held = modifiers.reduce((sum, modifier) => sum + (MODIFIERS[modifier] ?? NaN), 0);
  if (Number.isNaN(held)) return undefined;
  const sequence = KEY_SEQUENCES[key];
  if (sequence && held) return `\x1b[${sequence.slice(0, -1)};${held + 1}${sequence.slice(-1)}`;
  if (sequence) return `\x1b[${sequence.replace(/^1(?=[A-Z])/, '')}`;
  const code = KEY_CODES[key] ?? (key.length === 1 ? key.charCodeAt(0) : undefined);
  if (code === undefined) return undefined;
  return held ? `\x1b[${code};${held + 1}u` : String.fromCharCode(code);
}

/** The first of these keys that can be sent. A bare character would be text in an input box. */
export const firstKey = (names: readonly string[]): string | undefined =>
  names.map(keyNamed).find((key) => key !== undefined && /^\p{Cc}/u.test(key));

/** What differs from the CLI's `Typing` in one session, because of the user's settings or the system. */
export const sessionKeysSchema = z
  .object({
    ...{ submit: z.string(), interrupt: z.string(), stash: z.string(), erase: z.string(), enterAfterMs: z.number() },
    ...{ up: z.string(), down: z.string(), accept: z.string(), cancel: z.string() },
  })
  .partial();
export type SessionKeys = z.output<typeof sessionKeysSchema>;

/** `submit` sends a prompt. The others work a menu. */
export const usualKeys = { submit: keys.enter, up: keys.up, down: keys.down, accept: keys.enter, cancel: keys.escape };
export type BoundKeys = Readonly<Record<keyof typeof usualKeys, string>>;

/** A bracketed paste. The text must be plain, or it could end the paste itself. */
export const paste = (text: string): string => `\x1b[200~${text}\x1b[201~`;

export interface Typing {
  /** The keys that put a prompt in the box as mere text, whatever it starts or ends with. No Enter. */
  prompt(text: string): string;
  /** Typed as they are, then Enter. */
  readonly commands: Readonly<Partial<Record<'clear' | 'init' | 'compact', string>>>;
  /** If set, Enter waits until the text shows and this long has passed. If not, it goes in the same write. */
  readonly enterAfterMs?: number;
  /** Whether Enter would now run something other than this text in the box. It waits for that to pass, as long as for an echo. */
  readonly wouldMisread?: (input: string, view: View) => boolean;
  readonly interrupt: string;
  /** Keys that take some text out of the box. They are repeated until it is empty. */
  readonly erase?: string;
  /** Keys that put a person's draft aside until the next prompt is sent. Without them, input waits. */
  readonly stash?: string;
}

export type ScreenWithView = ScreenState & { readonly view: View };

/** The means to answer what is on the screen. Each call rejects with `answer_not_taken` rather than guess. */
export interface Keyboard {
  readonly keys: BoundKeys;
  readScreen(): Promise<ScreenWithView>;
  /** Resolves once the screen has changed and settled. */
  press(keys: string): Promise<void>;
  /** Waits until the screen shows this. On a busy machine a key can take effect well after some other change. */
  expect(condition: (screen: ScreenWithView) => boolean): Promise<void>;
  /** Moves to the row of `ScreenState.menu` with this label, by arrow keys, and sees that it is selected. */
  select(label: string | RegExp): Promise<void>;
  /** `select`, then the key that accepts. */
  choose(label: string | RegExp): Promise<void>;
  /** Waits for the empty input box and sends a prompt. The engine sees no end of a turn in between. */
  prompt(text: string): Promise<void>;
}

export const noSubmitKey = (file: string): string =>
  `No key that Drover can press sends a prompt, so no task can run. Bind one, such as ctrl+enter, in ${file}.`;

export const answerNotTaken = (reason: string): DroverError =>
  new DroverError('answer_not_taken', `Could not give the answer: ${reason}. Answer in the agent's terminal.`);
