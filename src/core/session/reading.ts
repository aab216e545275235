import type { Ask } from '../question/question';
import type { Usage } from '../task/usage';
import type { Exit } from './exit';

export const activities = [
  'starting',
  'working',
  'background',
  'retrying',
  'idle',
  'permission',
  'plan',
  'question',
  'dialog',
  'limit',
  'error',
  'exited',
  'unknown',
] as const;
export type Activity = (typeof activities)[number];

/** Why a turn ended badly. `login` and `credit` need a person; `api` is any other error. */
export type Trouble =
  | { readonly kind: 'limit'; readonly text: string; readonly resetsAtMs?: number; readonly resumesItself: boolean }
  | { readonly kind: 'login' | 'credit' | 'api'; readonly text: string };

/**
 * All that is known of an agent session at one moment. It is a state, not an event, so an engine that was away
 * needs only the latest reading to carry on.
 */
export interface Reading {
  readonly activity: Activity;
  /** What the activity rests on, as a phrase for a tooltip. */
  readonly evidence: string;
  /** No hook has been heard from this session. */
  readonly screenOnly: boolean;
  /** The tool or file at hand, while working. */
  readonly doing?: string;
  /**
   * The id of the latest automatic input that the CLI has confirmed: a prompt or init that began, a clear or
   * compaction that finished. From then on, `idle` means that this input's work is over.
   */
  readonly taken?: string;
  /** Turns begun in this session, whoever prompted them. */
  readonly turns: number;
  /** The latest turn was cut short from the terminal or by `interrupt`. */
  readonly interrupted: boolean;
  /** The agent's final message in the latest turn. */
  readonly message?: string;
  /** What waits for an answer now. */
  readonly asks: readonly Ask[];
  /** The id to resume by. Absent until the CLI has something to resume, so also just after a clear. */
  readonly conversation?: string;
  /** The CLI said that the conversation it was told to resume does not exist. */
  readonly conversationMissing: boolean;
  /** An absolute path. */
  readonly lastEdited?: string;
  /** Spent by this session alone: summed across clears, less what a resumed conversation had spent before. */
  readonly usage: Usage;
  readonly contextPercent?: number;
  /** Present while the activity is `limit` or `error`. */
  readonly trouble?: Trouble;
  /** Present while the activity is `background`. */
  readonly background?: { readonly shells: number; readonly agents: number };
  /** When a person last typed in the terminal. */
  readonly userInputAtMs?: number;
  /** Present once the process has ended. */
  readonly exit?: Exit;
  /** With `exit`: the activity just before it. `asks`, `trouble` and the rest stay as they were then. */
  readonly beforeExit?: Activity;
}
