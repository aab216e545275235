import { count } from '../../base/text';
import { planAsk } from '../asks';
import type { BackgroundWork, ScreenState } from '../screen/screen';
import { troubleOf, type Complaint } from '../trouble';
import { isAtPrompt, isWorking, openTurn, screenKey, type DetectorMemory, type Verdict } from './memory';

/** A ready-looking prompt shows for up to 160 ms before a dialog, and for 60 ms between queued turns. */
export const PROMPT_SETTLE_MS = 250;
/** The input box is drawn before the start-up dialogs, and a busy machine draws those late. */
const DOUBTFUL_SETTLE_MS = 900;
/** A dialog can be caught half drawn. */
const ASK_SETTLE_MS = 100;
/** How long a hook that is due may take before the screen is believed without it. */
const HOOK_WAIT_MS = 600;
/** How long the screen may lag behind a hook on a busy machine. */
const REPAINT_WAIT_MS = 5000;
/** A CLI at work repaints at least every 350 ms, so this much silence means that it is not. */
const STILL_MS = 2000;
/** A screen that no rule knows is usually one that is being redrawn, or a program that is loading. */
const UNKNOWN_SETTLE_MS = 3000;
const START_WAIT_MS = 30_000;

export interface Timing {
  readonly nowMs: number;
  readonly zone?: string;
  /** Whether this time has come. If it has not, the detector asks to be woken then. */
  readonly reached: (atMs: number) => boolean;
}

/** Weighs hooks, then title and screen, then silence. Gives nothing while the last verdict should stand. */
export function weigh(memory: DetectorMemory, onScreen: ScreenState, timing: Timing): Verdict | undefined {
  const [waiting] = memory.hookAsks;
  if (waiting) return { activity: waiting.ask.kind, evidence: 'a hook is waiting for the answer', byHook: true };
  const answered = memory.verdict.byHook && ({ activity: 'working', evidence: 'it was answered' } as const);
  return weighScreen(memory, onScreen, timing) ?? answered;
}

function weighScreen(memory: DetectorMemory, onScreen: ScreenState, timing: Timing): Verdict | undefined {
  if (onScreen.ask) return weighAsk(memory, onScreen, timing);
  if (isAtPrompt(onScreen.activity)) return weighPrompt(memory, onScreen, timing);
  if (!isWorking(onScreen.activity)) return weighUnknown(memory, onScreen, timing);
  const ended = memory.turn?.endedAtMs;
  if (ended !== undefined && !memory.pending && timing.reached(Math.max(ended, memory.outputAtMs) + STILL_MS))
    return atPrompt(memory, { activity: 'idle', evidence: onScreen.evidence }, timing);
  return { activity: onScreen.activity, evidence: onScreen.evidence };
}

function weighAsk(
  memory: DetectorMemory,
  { ask, activity, evidence }: ScreenState,
  { reached }: Timing,
): Verdict | undefined {
  const turn = openTurn(memory);
  const hookDue = memory.hooked && activity !== 'dialog' && turn !== undefined && turn.endedAtMs === undefined;
  const closedAtMs = memory.hookClosedAtMs ?? 0;
  // The dialog of an ask that its hook has answered stays on the screen for a moment.
  const lingers = memory.onScreenSinceMs <= closedAtMs + HOOK_WAIT_MS && !reached(closedAtMs + REPAINT_WAIT_MS);
  if (lingers || !reached(memory.onScreenSinceMs + (hookDue ? HOOK_WAIT_MS : ASK_SETTLE_MS))) return undefined;
  const key = screenKey(memory);
  return { activity, evidence, ask: memory.inFull?.key === key ? memory.inFull : ask && { ...ask, key } };
}

function weighPrompt(memory: DetectorMemory, onScreen: ScreenState, timing: Timing): Verdict | undefined {
  const { reached } = timing;
  const turn = openTurn(memory);
  if (turn && turn.endedAtMs === undefined) {
    // The screen may still show the prompt from before this turn, unless the transcript already has the turn's end.
    const caughtUp = turn.seenWorking === true || (turn.message ?? turn.complaint) !== undefined;
    if (!caughtUp && !reached(turn.atMs + REPAINT_WAIT_MS)) return undefined;
    if (turn.announced && !onScreen.complaint && !reached(memory.onScreenSinceMs + HOOK_WAIT_MS)) return undefined;
  }
  const settleMs = onScreen.doubtful ? DOUBTFUL_SETTLE_MS : PROMPT_SETTLE_MS;
  if (!memory.vouched && !reached(Math.max(memory.onScreenSinceMs, turn?.endedAtMs ?? turn?.atMs ?? 0) + settleMs))
    return undefined;
  return atPrompt(memory, onScreen, timing);
}

function weighUnknown(memory: DetectorMemory, onScreen: ScreenState, timing: Timing): Verdict | undefined {
  const { judged, turn, outputAtMs, onScreenSinceMs, verdict } = memory;
  const { reached } = timing;
  if (judged?.activity === 'idle') return { activity: 'idle', evidence: judged.evidence };
  if (judged) {
    const ask = { ...planAsk({ format: 'text', text: judged.text }), key: `judged-${outputAtMs}` };
    return { activity: 'plan', evidence: judged.evidence, ask };
  }
  if (memory.vouched && turn?.endedAtMs !== undefined && !reached(onScreenSinceMs + UNKNOWN_SETTLE_MS))
    return atPrompt(memory, onScreen, timing);
  const starting = !memory.everRested && !turn;
  if (starting && (onScreen.activity === 'starting' || outputAtMs === 0) && !reached(onScreenSinceMs + START_WAIT_MS))
    return { activity: 'starting', evidence: 'it has not shown its prompt yet' };
  // While it starts or works, an unrecognised screen counts only once output has stopped.
  const sinceMs = starting || isWorking(verdict.activity) ? Math.max(onScreenSinceMs, outputAtMs) : onScreenSinceMs;
  if (reached(sinceMs + UNKNOWN_SETTLE_MS)) return { activity: 'unknown', evidence: onScreen.evidence };
  if (!verdict.ask || !reached(onScreenSinceMs + PROMPT_SETTLE_MS)) return undefined;
  return { activity: starting ? 'starting' : 'working', evidence: 'it was answered' };
}

/** How things stood as the process ended. An engine that was away saw no screen, so this goes by the hooks. */
export function lastVerdict(memory: DetectorMemory, timing: Timing): Verdict {
  const { verdict, onScreen, turn } = memory;
  const ask = memory.hookAsks[0]?.ask ?? memory.abandoned;
  if (ask) return { activity: ask.kind, evidence: 'a hook was waiting for the answer', ask };
  return turn?.endedAtMs !== undefined && isWorking(verdict.activity) ? atPrompt(memory, onScreen, timing) : verdict;
}

/** For a CLI that is back at its prompt: `limit`, `error`, `background` or `idle`. */
function atPrompt(memory: DetectorMemory, onScreen: ScreenState, timing: Timing): Verdict {
  const { turn, vouched } = memory;
  const evidence = turn?.endedAtMs === undefined ? onScreen.evidence : 'a hook reported the end of the turn';
  // An error on the screen is an old one if a hook says that all went well, or if the conversation was just resumed.
  const current = !vouched && (turn !== undefined || memory.onScreen.input === undefined || !memory.conversation);
  const complaint = merged(current ? onScreen.complaint : undefined, turn?.complaint) ?? neverRan(memory, onScreen);
  if (complaint) {
    const known = memory.verdict.trouble;
    // "In 5 minutes" counts from when it was first seen.
    const seenBefore = known?.kind === 'limit' && known.text === complaint.text ? known.resetsAtMs : undefined;
    const trouble = troubleOf({ resetsAtMs: seenBefore, ...complaint }, timing.nowMs, timing.zone);
    return {
      activity: trouble.kind === 'limit' ? 'limit' : 'error',
      evidence: onScreen.complaint ? onScreen.evidence : evidence,
      trouble,
    };
  }
  const goneFromScreen =
    turn?.backgroundShown && !onScreen.background && timing.reached(memory.onScreenSinceMs + STILL_MS);
  const background = (goneFromScreen ? undefined : turn?.background) ?? onScreen.background;
  if (background) return { activity: 'background', evidence: describe(background), background };
  return { activity: 'idle', evidence };
}

/** A prompt that is back in the box, with no answer and no key pressed, has not been carried out. */
function neverRan(memory: DetectorMemory, { input }: ScreenState): Complaint | undefined {
  const turn = openTurn(memory);
  const unanswered = turn?.announced && !turn.interrupted && (turn.endedAtMs ?? turn.message) === undefined;
  if (!unanswered || !input || memory.userInputAtMs !== undefined) return undefined;
  return { text: 'The agent put the prompt back without running it. One of its hooks may have refused it.' };
}

/** Only the screen knows whether the CLI is still counting down to carry on by itself. */
const merged = (shown?: Complaint, told?: Complaint): Complaint | undefined =>
  told ? { ...shown, ...told, resumesItself: shown?.resumesItself } : shown;

const describe = ({ shells, agents }: BackgroundWork): string =>
  `the turn is over, with ${[shells > 0 && count(shells, 'shell'), agents > 0 && count(agents, 'sub-agent')]
    .filter(Boolean)
    .join(' and ')} still running`;
