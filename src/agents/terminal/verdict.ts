import { count } from '../../base/text';
import type { Background, Complaint, Sight } from '../cli';
import { troubleOf } from '../trouble';
import { isReadyForInput, isBusy, openTurn, screenKey, type Memory, type Verdict } from './memory';

/** A ready-looking prompt shows for up to 160 ms before a dialog, and for 60 ms between queued turns. */
export const REST_HOLD_MS = 250;
/** The input box is drawn before the start-up dialogs, and a busy machine draws those late. */
const DOUBTFUL_HOLD_MS = 900;
/** A dialog can be caught half drawn. */
const ASK_HOLD_MS = 100;
/** How long a hook that is due may take before the screen is believed without it. */
const HOOK_WAIT_MS = 600;
/** How long the screen may lag behind a hook on a busy machine. */
const REPAINT_WAIT_MS = 5000;
/** A CLI at work repaints at least every 350 ms, so this much silence means that it is not. */
const STILL_MS = 2000;
/** A screen that no rule knows is usually one that is being redrawn, or a program that is loading. */
const UNKNOWN_HOLD_MS = 3000;
const START_WAIT_MS = 30_000;

export interface Moment {
  readonly nowMs: number;
  readonly zone?: string;
  /** Whether this time has come. If it has not, the detector asks to be woken then. */
  readonly reached: (atMs: number) => boolean;
}

/** Weighs hooks, then title and screen, then silence. Gives nothing while the last verdict should stand. */
export function weigh(memory: Memory, sight: Sight, moment: Moment): Verdict | undefined {
  const [held] = memory.held;
  if (held) return { activity: held.ask.kind, evidence: 'a hook is waiting for the answer', held: true };
  const answered = memory.verdict.held && ({ activity: 'working', evidence: 'it was answered' } as const);
  return weighSight(memory, sight, moment) ?? answered;
}

function weighSight(memory: Memory, sight: Sight, moment: Moment): Verdict | undefined {
  if (sight.ask) return weighAsk(memory, sight, moment);
  if (isReadyForInput(sight.activity)) return weighRest(memory, sight, moment);
  if (!isBusy(sight.activity)) return weighUnknown(memory, sight, moment);
  const ended = memory.turn?.endedAtMs;
  if (ended !== undefined && !memory.pending && moment.reached(Math.max(ended, memory.outputAtMs) + STILL_MS))
    return rest(memory, { activity: 'idle', evidence: sight.evidence }, moment);
  return { activity: sight.activity, evidence: sight.evidence };
}

function weighAsk(memory: Memory, { ask, activity, evidence }: Sight, { reached }: Moment): Verdict | undefined {
  const turn = openTurn(memory);
  const hookDue = memory.hooked && activity !== 'dialog' && turn !== undefined && turn.endedAtMs === undefined;
  const closedAtMs = memory.hookClosedAtMs ?? 0;
  // The dialog of an ask that its hook has answered stays on the screen for a moment.
  const lingers = memory.sightAtMs <= closedAtMs + HOOK_WAIT_MS && !reached(closedAtMs + REPAINT_WAIT_MS);
  if (lingers || !reached(memory.sightAtMs + (hookDue ? HOOK_WAIT_MS : ASK_HOLD_MS))) return undefined;
  const key = screenKey(memory);
  return { activity, evidence, ask: memory.inFull?.key === key ? memory.inFull : ask && { ...ask, key } };
}

function weighRest(memory: Memory, sight: Sight, moment: Moment): Verdict | undefined {
  const { reached } = moment;
  const turn = openTurn(memory);
  if (turn && turn.endedAtMs === undefined) {
    // The screen may still show the rest before this turn, unless the records already have its end.
    const caughtUp = turn.seenWorking === true || (turn.message ?? turn.complaint) !== undefined;
    if (!caughtUp && !reached(turn.atMs + REPAINT_WAIT_MS)) return undefined;
    if (turn.announced && !sight.complaint && !reached(memory.sightAtMs + HOOK_WAIT_MS)) return undefined;
  }
  const holdMs = sight.doubtful ? DOUBTFUL_HOLD_MS : REST_HOLD_MS;
  if (!memory.vouched && !reached(Math.max(memory.sightAtMs, turn?.endedAtMs ?? turn?.atMs ?? 0) + holdMs))
    return undefined;
  return rest(memory, sight, moment);
}

function weighUnknown(memory: Memory, sight: Sight, moment: Moment): Verdict | undefined {
  const { judged, turn, outputAtMs, sightAtMs, verdict } = memory;
  const { reached } = moment;
  if (judged?.activity === 'idle') return { activity: 'idle', evidence: judged.evidence };
  if (judged) {
    const detail = { format: 'text', text: judged.text } as const;
    const ask = {
      key: `judged-${outputAtMs}`,
      kind: 'plan',
      text: 'Go ahead with this plan?',
      detail,
      parts: [],
    } as const;
    return { activity: 'plan', evidence: judged.evidence, ask };
  }
  if (memory.vouched && turn?.endedAtMs !== undefined && !reached(sightAtMs + UNKNOWN_HOLD_MS))
    return rest(memory, sight, moment);
  const starting = !memory.everRested && !turn;
  if (starting && (sight.activity === 'starting' || outputAtMs === 0) && !reached(sightAtMs + START_WAIT_MS))
    return { activity: 'starting', evidence: 'it has not shown its prompt yet' };
  // While it starts or works, only a still screen casts doubt on it.
  const sinceMs = starting || isBusy(verdict.activity) ? Math.max(sightAtMs, outputAtMs) : sightAtMs;
  if (reached(sinceMs + UNKNOWN_HOLD_MS)) return { activity: 'unknown', evidence: sight.evidence };
  if (!verdict.ask || !reached(sightAtMs + REST_HOLD_MS)) return undefined;
  return { activity: starting ? 'starting' : 'working', evidence: 'it was answered' };
}

/** How things stood as the process ended, which an engine that was away has had no screen to tell it. */
export function lastVerdict(memory: Memory, moment: Moment): Verdict {
  const { verdict, sight, turn } = memory;
  const ask = memory.held[0]?.ask ?? memory.abandoned;
  if (ask) return { activity: ask.kind, evidence: 'a hook was waiting for the answer', ask };
  return turn?.endedAtMs !== undefined && isBusy(verdict.activity) ? rest(memory, sight, moment) : verdict;
}

/** Tells the kinds of rest apart. */
function rest(memory: Memory, sight: Sight, moment: Moment): Verdict {
  const { turn, vouched } = memory;
  const evidence = turn?.endedAtMs === undefined ? sight.evidence : 'a hook reported the end of the turn';
  // An error on the screen is an old one if a hook says that all went well, or if the conversation was just resumed.
  const current = !vouched && (turn !== undefined || memory.sight.input === undefined || !memory.conversation);
  const complaint = merged(current ? sight.complaint : undefined, turn?.complaint);
  if (complaint) {
    const known = memory.verdict.trouble;
    // "In 5 minutes" counts from when it was first seen.
    const seenBefore = known?.kind === 'limit' && known.text === complaint.text ? known.resetsAtMs : undefined;
    const trouble = troubleOf({ resetsAtMs: seenBefore, ...complaint }, moment.nowMs, moment.zone);
    return {
      activity: trouble.kind === 'limit' ? 'limit' : 'error',
      evidence: sight.complaint ? sight.evidence : evidence,
      trouble,
    };
  }
  const goneFromScreen = turn?.backgroundShown && !sight.background && moment.reached(memory.sightAtMs + STILL_MS);
  const background = (goneFromScreen ? undefined : turn?.background) ?? sight.background;
  if (background) return { activity: 'background', evidence: describe(background), background };
  return { activity: 'idle', evidence };
}

/** Only the screen knows whether the CLI is still counting down to carry on by itself. */
const merged = (shown?: Complaint, told?: Complaint): Complaint | undefined =>
  told ? { ...shown, ...told, resumesItself: shown?.resumesItself } : shown;

const describe = ({ shells, agents }: Background): string =>
  `the turn is over, with ${[shells > 0 && count(shells, 'shell'), agents > 0 && count(agents, 'sub-agent')]
    .filter(Boolean)
    .join(' and ')} still running`;
