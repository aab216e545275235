import { endsWithQuestion, inputRequest, type InputRequest } from '../question/need-input';
import type { Question } from '../question/question';
import type { Exit } from '../session/exit';
import type { Activity, Reading, Trouble } from '../session/reading';
import type { Turn, TurnEnd } from '../task/progress';
import { conversationOf, isInteractive, type Task } from '../task/task';

export interface TurnFacts {
  readonly task: Task;
  readonly turn: Turn;
  /** The reading of the conversation's latest session, live or ended. */
  readonly reading: Reading | undefined;
  readonly openQuestions: readonly Question[];
  readonly canResume: boolean;
}

/** The next thing to do about a turn that has not ended. */
export type TurnDecision =
  /** Start a session for the input: on the conversation, or `afresh` because the CLI no longer has it. */
  | { readonly kind: 'start'; readonly afresh?: boolean }
  /** The session has ended with the turn unfinished. */
  | { readonly kind: 'restart'; readonly exit: Exit; readonly taken: boolean }
  | { readonly kind: 'send' | 'watch' | 'judge' | 'background' | 'timeout' }
  | { readonly kind: 'suspend'; readonly reason: 'question' | 'interrupted' }
  | { readonly kind: 'hold'; readonly trouble: Trouble }
  /** A hold is over. The agent has either gone on by itself, or has to be prompted. */
  | { readonly kind: 'release'; readonly prompt: boolean }
  | { readonly kind: 'complete' | 'skip' }
  | { readonly kind: 'fail'; readonly cause: string | Exit };

const BUSY: readonly Activity[] = ['working', 'retrying', 'background', 'permission', 'plan', 'question'];

export const isBusy = (reading: Reading | undefined): boolean => !!reading && BUSY.includes(reading.activity);

/** Neither a plan about to be accepted nor a question in a session that the user added blocks the task. */
const blockingQuestions = (task: Task, open: readonly Question[]): Question[] =>
  open.filter(
    ({ session, deadline }) => deadline?.then !== 'accept' && (!session || session === conversationOf(task)?.session),
  );

export const quitByUser = (reading: Reading | undefined): boolean =>
  reading?.exit?.cause === 'exited' && reading.exit.code === 0 && !reading.exit.signal;

/**
 * Decides from stored state and the latest reading alone, never from what happened just now, so it is as right after
 * an hour with no engine as it is live.
 */
export function decideTurn(facts: TurnFacts): TurnDecision {
  const { task, turn, reading, openQuestions } = facts;
  if (task.progress?.step?.skip) return { kind: 'skip' };
  if (blockingQuestions(task, openQuestions).length > 0) return { kind: 'suspend', reason: 'question' };
  if (turn.held) return { kind: 'release', prompt: !reading || !wentOnByItself(reading) };
  if (!reading) return { kind: 'start' };

  const given = turn.session !== undefined && turn.session === conversationOf(task)?.session;
  if (!given) return { kind: reading.exit ? 'start' : 'send' };
  const taken = turn.input.kind === 'watch' || reading.taken === turn.inputId;
  // Even a turn that was finished is to do again, since its work has not come home.
  if (reading.exit?.placeGone) return { kind: 'restart', exit: reading.exit, taken };
  const ending = taken ? howItEnded(task, turn, reading) : undefined;
  if (ending) return ending;
  if (reading.exit) return afterExit(facts, reading, reading.exit, taken);
  if (!taken) return { kind: 'send' };
  if (reading.activity === 'unknown') return { kind: isInteractive(task) ? 'complete' : 'judge' };
  return { kind: reading.activity === 'background' && !reading.background?.agents ? 'background' : 'watch' };
}

/** The agent does not reply to a clear or a compaction, so a reading's message and interrupt are older. */
export const isSilent = ({ input }: Turn): boolean => input.kind === 'clear' || input.kind === 'compact';

const lastActivity = (reading: Reading): Activity | undefined => (reading.exit ? reading.beforeExit : reading.activity);

const wentOnByItself = (reading: Reading): boolean => !reading.exit && !['limit', 'error'].includes(reading.activity);

function howItEnded(task: Task, turn: Turn, reading: Reading): TurnDecision | undefined {
  switch (lastActivity(reading)) {
    case 'idle':
      return reading.interrupted && !isSilent(turn) ? stoppedByUser(task) : { kind: 'complete' };
    case 'limit':
    case 'error': {
      const { trouble } = reading;
      if (trouble && trouble.kind !== 'api') return { kind: 'hold', trouble };
      return { kind: 'fail', cause: trouble?.text ?? reading.evidence };
    }
    default:
      return undefined;
  }
}

const stoppedByUser = (task: Task): TurnDecision =>
  task.followUps.length > 0 || task.progress?.finishing || isInteractive(task)
    ? { kind: 'complete' }
    : { kind: 'suspend', reason: 'interrupted' };

function afterExit(
  { task, openQuestions, canResume }: TurnFacts,
  reading: Reading,
  exit: Exit,
  taken: boolean,
): TurnDecision {
  if (reading.conversationMissing) return { kind: 'start', afresh: true };
  if (openQuestions.some(({ deadline }) => deadline?.then === 'accept')) return { kind: 'watch' };
  if (exit.cause === 'deadline' && reading.asks.length === 0) return { kind: 'timeout' };
  if (exit.cause !== 'exited' || exit.signal) return { kind: 'restart', exit, taken };
  if (!taken) return { kind: 'fail', cause: exit };
  // A CLI that has no conversations does its work and exits. Any other exits cleanly only when its user says so.
  if (quitByUser(reading)) return canResume ? stoppedByUser(task) : { kind: 'complete' };
  return canResume ? { kind: 'restart', exit, taken } : { kind: 'fail', cause: exit };
}

/** Whether what a task is waiting for has come. */
export function mayGoOn(task: Task, reading: Reading | undefined, openQuestions: readonly Question[]): boolean {
  if (task.status.state !== 'waiting') return false;
  const prompted = task.followUps.length > 0 || !!task.progress?.finishing || isBusy(reading);
  switch (task.status.reason) {
    case 'question':
      return blockingQuestions(task, openQuestions).length === 0;
    case 'interrupted':
      return prompted || (reading?.activity === 'idle' && !reading.interrupted);
    case 'idle':
      return prompted || quitByUser(reading);
    case 'paused':
      return !!task.progress?.finishing;
  }
}

export interface TurnContext {
  /** The user is talking to the agent in its terminal, and sees its questions there. */
  readonly interactive: boolean;
  /** Respawn began this turn. */
  readonly respawning: boolean;
  readonly followUpWaiting: boolean;
}

/** `return` hands the turn back to whoever began it: to respawn, or on to the next step and at last the check. */
export type AfterTurn =
  { readonly kind: 'ask'; readonly request: InputRequest } | { readonly kind: 'follow-up' | 'return' };

/** What follows the end of an agent's turn. */
export function afterTurn(end: TurnEnd, { interactive, respawning, followUpWaiting }: TurnContext): AfterTurn {
  if (end.outcome !== 'completed') return { kind: 'return' };
  const request = interactive ? undefined : inputRequest(end.message);
  if (request) return { kind: 'ask', request };
  if (followUpWaiting) return { kind: 'follow-up' };
  if (respawning || interactive) return { kind: 'return' };
  if (!end.changed && endsWithQuestion(end.message))
    return { kind: 'ask', request: { question: end.message, options: [] } };
  return { kind: 'return' };
}
