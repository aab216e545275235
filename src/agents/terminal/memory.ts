import type { Ask } from '../../core/question/question';
import type { Exit } from '../../core/session/exit';
import type { Activity, Trouble } from '../../core/session/reading';
import type { Background, Complaint, Sight } from '../cli';
import type { InputKind } from '../detector/input-id';
import { noSpending, type Spending } from './spending';

export interface Turn {
  readonly atMs: number;
  /** When the automatic input that began it was submitted. */
  readonly inputAtMs?: number;
  /** A hook has told of its beginning, under `id` if the CLI gives one. */
  announced?: boolean;
  id?: string;
  seenWorking?: boolean;
  /** A further prompt came in during it, so another turn may follow at once. */
  queued?: boolean;
  /** When a hook told of its end. */
  endedAtMs?: number;
  /** The activity has come to rest since it began. */
  over?: boolean;
  interrupted?: boolean;
  /** It stopped after a key from the user, with text in the box. With no message, that is a prompt taken back. */
  takenBack?: boolean;
  message?: string;
  shownMessage?: string;
  complaint?: Complaint;
  /** As a hook gave it. The screen may say that it is over only after it has shown it too. */
  background?: Background;
  backgroundShown?: boolean;
  doing?: string;
}

export interface HeldAsk {
  readonly hook: number;
  readonly ask: Ask;
  readonly call?: string;
  readonly body: unknown;
  /** The CLI has been seen to stop for it, so work after that means that it was answered in the terminal. */
  shown?: boolean;
}

export interface Verdict {
  readonly activity: Activity;
  readonly evidence: string;
  readonly ask?: Ask;
  /** It rests on a held hook, and ends with it. */
  readonly held?: true;
  readonly trouble?: Trouble;
  readonly background?: Background;
}

/** All that a detector knows. It is plain JSON, and is stored as the session's bookmark. */
export interface Memory {
  verdict: Verdict;
  title: string;
  notification?: string;
  memo?: unknown;
  sight: Sight;
  /** Since when the sight has had this activity and this ask. */
  sightAtMs: number;
  /** Counts the asks seen on the screen, to give each a key of its own. */
  asksSeen: number;
  outputAtMs: number;
  userInputAtMs?: number;

  hooked: boolean;
  /** A hook has said that the CLI is at rest, and nothing has happened since. */
  vouched: boolean;
  everRested: boolean;
  held: HeldAsk[];
  hookClosedAtMs?: number;
  /** The ask whose hook has just gone away unanswered, as it does when the CLI is ended. */
  abandoned?: Ask;
  /** What the records add to the ask on the screen. */
  inFull?: Ask;
  /** The latest turn that the records have told of. */
  recordedTurn?: string;
  judged?: { readonly activity: 'idle' | 'plan'; readonly evidence: string; readonly text: string };

  turns: number;
  turn?: Turn;
  /** The id of the input whose text is in the box, waiting for its Enter. */
  typed?: string;
  /** Input that was submitted and is not yet confirmed. */
  pending?: { readonly id: string; readonly kind: InputKind; readonly atMs: number; stirred?: boolean };
  /** The latest inputs that were confirmed, oldest first. */
  taken: { readonly id: string; readonly kind: InputKind }[];
  /** This conversation has had a prompt. */
  prompted: boolean;
  clearedAtMs?: number;

  conversation?: string;
  transcript?: string;
  conversationMissing: boolean;
  lastEdited?: string;
  /** The latest tool calls that were noted. */
  tools: string[];
  spending: Spending;
  contextPercent?: number;
  exit?: Exit;
}

export const blankMemory = (atMs: number): Memory => ({
  verdict: { activity: 'starting', evidence: 'it has not shown its prompt yet' },
  title: '',
  sight: { activity: 'unknown', evidence: 'nothing is on the screen' },
  sightAtMs: atMs,
  asksSeen: 0,
  outputAtMs: 0,
  hooked: false,
  vouched: false,
  everRested: false,
  held: [],
  turns: 0,
  taken: [],
  prompted: false,
  conversationMissing: false,
  tools: [],
  spending: noSpending,
});

export const isBusy = (activity: Activity): boolean => activity === 'working' || activity === 'retrying';

/** The turn is over, well or badly. */
export const isReadyForInput = (activity: Activity): boolean => ['idle', 'background', 'limit', 'error'].includes(activity);

export const openTurn = ({ turn }: Memory): Turn | undefined => (turn?.over ? undefined : turn);

/** The key of the ask that is on the screen now. */
export const screenKey = ({ asksSeen }: Memory): string => `screen-${asksSeen}`;
