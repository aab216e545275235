import { isBusy, openTurn, type Memory, type Turn } from '../terminal/memory';

/** Enough for an engine that takes over to find that an input it was about to send has gone in. */
const INPUTS_REMEMBERED = 16;
const LATE_PAINT_MS = 1000;

/** Confirms the pending input. */
export function take(memory: Memory): void {
  if (!memory.pending) return;
  const { id, kind, atMs } = memory.pending;
  memory.taken = [...memory.taken, { id, kind }].slice(-INPUTS_REMEMBERED);
  memory.pending = undefined;
  // From now on the reading is about this input. A clear or a compaction has no outcome, least of all the last turn's.
  if (memory.turn) memory.turn = { atMs, over: true, announced: true };
  if (memory.verdict.trouble) memory.verdict = { activity: 'working', evidence: 'it took new input' };
}

export function forgetConversation(memory: Memory): void {
  memory.conversation = memory.transcript = memory.contextPercent = memory.memo = undefined;
  memory.prompted = false;
  if (memory.turn) memory.turn.complaint = undefined;
}

/** A clear or a compaction looks like work, but is no turn. */
export const awaitsCommand = ({ pending }: Memory): boolean => pending?.kind === 'clear' || pending?.kind === 'compact';

export function beginTurn(memory: Memory, atMs: number, evidence: string): Turn {
  if (awaitsCommand(memory)) memory.pending = undefined;
  const turn = { atMs, inputAtMs: memory.pending?.atMs };
  memory.prompted ||= memory.pending?.kind !== 'init';
  take(memory);
  memory.turns += 1;
  memory.turn = turn;
  memory.vouched = false;
  memory.notification = memory.memo = undefined;
  // From the moment that an input is taken, the rest before it must never be reported as the rest after it.
  memory.verdict = { activity: 'working', evidence };
  return turn;
}

/** The title or the screen has turned busy. */
export function sawWork(memory: Memory, atMs: number, evidence: string): void {
  if (memory.pending && awaitsCommand(memory)) {
    memory.pending.stirred = true;
    return;
  }
  const { turn } = memory;
  // On a busy machine both hooks of a quick turn can come before it has been drawn at all.
  if (turn?.endedAtMs !== undefined && !turn.seenWorking && atMs < turn.endedAtMs + LATE_PAINT_MS) {
    turn.seenWorking = true;
    return;
  }
  const open = openTurn(memory);
  // Some CLIs spin as they start, which is no turn either.
  if (!open && !memory.everRested && !memory.pending) return;
  const carriesOn = open && (open.endedAtMs === undefined || isBusy(memory.verdict.activity));
  (carriesOn ? open : beginTurn(memory, atMs, evidence)).seenWorking = true;
}
