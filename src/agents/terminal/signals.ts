import { head, oneLine, tail } from '../../base/text';
import type { Ask } from '../../core/question/question';
import type { Update } from '../../engine/ports/agents';
import type { Asking } from '../asks';
import type { Signal } from '../cli';
import { isWorking, openTurn, screenKey, type DetectorMemory, type SeenTurn } from './memory';
import { withTotal } from './spending';

/** The memory is stored with every update, so what it quotes is bounded. */
const MAX_TEXT = 100_000;
const TOOLS_REMEMBERED = 50;
/** A command can hold a whole file. */
const MAX_CALL_CHARS = 2000;

export type Note = Update['notes'][number];

export interface SignalSource {
  readonly atMs: number;
  /** The journal entry, if the signal came by hook. */
  readonly hook?: { readonly seq: number; readonly held: boolean; readonly body: unknown };
}

/** Takes in what a hook or a transcript said, and gives a note for the timeline if it deserves one. */
export function hear(memory: DetectorMemory, signal: Signal, source: SignalSource): Note | undefined {
  const { turn } = memory;
  switch (signal.type) {
    case 'turn-began':
      return source.hook ? turnBegan(memory, signal, source) : turnRecorded(memory, signal, source);
    case 'tool':
      return toolCalled(memory, signal, source);
    case 'turn-ended':
      turnEnded(memory, signal, source.atMs);
      break;
    case 'asked':
      asked(memory, signal, source);
      break;
    case 'in-full':
      memory.inFull = keyed(signal.ask, screenKey(memory));
      break;
    case 'call-ended':
      memory.hookAsks = memory.hookAsks.filter(({ call }) => call !== signal.call);
      break;
    case 'ready':
      if (!turn) memory.vouched = true;
      break;
    case 'cleared':
      forgetConversation(memory);
      if (memory.pending?.kind === 'clear') take(memory);
      if (!openTurn(memory)?.announced) memory.vouched = true;
      break;
    case 'compacted':
      // A CLI also compacts by itself, in the middle of a turn.
      if (memory.pending?.kind !== 'compact') break;
      take(memory);
      memory.vouched = true;
      break;
    case 'conversation':
      memory.conversation = signal.id;
      memory.transcript = signal.transcript ?? memory.transcript;
      break;
    case 'message':
      if (turn) turn.message = tail(signal.text, MAX_TEXT);
      break;
    case 'complaint':
      if (turn) turn.complaint = { ...turn.complaint, ...signal.complaint };
      break;
    case 'usage':
      memory.spending = withTotal(memory.spending, signal.counter, signal.total, memory.turns === 0);
      break;
    case 'context':
      memory.contextPercent = signal.percent;
      break;
    case 'entry':
      memory.enteredAtMs = Math.max(memory.enteredAtMs ?? 0, signal.entry.atMs);
      break;
    case 'memo':
      memory.memo = signal.value;
  }
  return undefined;
}

type Of<Type> = Extract<Signal, { type: Type }>;

function turnBegan(memory: DetectorMemory, { id, prompt }: Of<'turn-began'>, { atMs }: SignalSource): Note | undefined {
  const last = memory.turn;
  const running = last && !last.over && last.endedAtMs === undefined;
  if (id !== undefined && id === last?.id && !running) return undefined;
  // The screen may have shown this turn, or even all of it, before its hook came.
  const late = last && !last.announced && last.endedAtMs === undefined && !memory.pending;
  const turn = last && (running || late) ? last : beginTurn(memory, atMs, 'a hook reported the prompt');
  const again = turn.announced === true;
  const repeated = again && id === turn.id;
  if (again) turn.queued = true;
  else Object.assign(turn, { announced: true, id });
  if (prompt === undefined || repeated || (turn.inputAtMs !== undefined && !again)) return undefined;
  return promptNote(prompt, id, atMs);
}

const promptNote = (prompt: string, id: string | undefined, atMs: number): Note => ({
  kind: 'prompt',
  id: `prompt-${id ?? atMs}`,
  atMs,
  text: oneLine(prompt),
  detail: head(prompt, MAX_TEXT),
});

/** Unlike a hook, a transcript comes late and repeats itself, and may never report the turn's end. */
function turnRecorded(
  memory: DetectorMemory,
  { id, prompt }: Of<'turn-began'>,
  { atMs }: SignalSource,
): Note | undefined {
  if (id === memory.recordedTurn || awaitsCommand(memory)) return undefined;
  memory.recordedTurn = id;
  const turn = memory.pending ? beginTurn(memory, atMs, 'its transcript has the prompt') : memory.turn;
  if (!turn || turn.announced || turn.id !== undefined) return undefined;
  turn.id = id;
  return prompt === undefined || turn.inputAtMs !== undefined ? undefined : promptNote(prompt, id, atMs);
}

function turnEnded(memory: DetectorMemory, { interrupted, background, mayAsk }: Of<'turn-ended'>, atMs: number): void {
  const { turn } = memory;
  // With input pending, this hook is late, and belongs to the turn before.
  if (!turn || memory.pending) return;
  Object.assign(turn, { endedAtMs: atMs, interrupted, background, doing: undefined });
  memory.vouched = !mayAsk && !turn.queued;
  if (!background?.agents) memory.hookAsks = [];
}

function toolCalled(
  memory: DetectorMemory,
  { id, text, edits }: Of<'tool'>,
  { atMs, hook }: SignalSource,
): Note | undefined {
  if (memory.tools.includes(id)) return undefined;
  memory.tools = [...memory.tools, id].slice(-TOOLS_REMEMBERED);
  memory.lastEdited = edits ?? memory.lastEdited;
  const turn = openTurn(memory);
  if (turn) turn.doing = oneLine(text);
  // One of the user's own hooks refused the end of the turn, and the agent has gone on.
  if (hook && turn?.endedAtMs !== undefined && !turn.background?.agents) {
    turn.endedAtMs = undefined;
    memory.vouched = false;
  }
  const line = oneLine(text);
  return {
    kind: 'tool',
    id: `tool-${id}`,
    atMs,
    text: line,
    ...(line !== text && { detail: head(text, MAX_CALL_CHARS) }),
  };
}

function asked(memory: DetectorMemory, { ask, call, keep }: Of<'asked'>, { hook }: SignalSource): void {
  if (!hook?.held) return;
  memory.hookAsks.push({ hook: hook.seq, ask: keyed(ask, `hook-${hook.seq}`), call, body: keep ?? hook.body });
}

const keyed = (ask: Asking, key: string): Ask => ({
  ...ask,
  key,
  detail: ask.detail && { ...ask.detail, text: head(ask.detail.text, MAX_TEXT) },
});

/** Enough for an engine that takes over to find that an input it was about to send has gone in. */
const INPUTS_REMEMBERED = 16;
const LATE_PAINT_MS = 1000;

/** Confirms the pending input. */
export function take(memory: DetectorMemory): void {
  if (!memory.pending) return;
  const { id, kind, atMs } = memory.pending;
  memory.taken = [...memory.taken, { id, kind }].slice(-INPUTS_REMEMBERED);
  memory.pending = undefined;
  // From now on the reading is about this input, so the last turn's message or error is dropped.
  if (memory.turn) memory.turn = { atMs, over: true, announced: true };
  if (memory.verdict.trouble) memory.verdict = { activity: 'working', evidence: 'it took new input' };
}

export function forgetConversation(memory: DetectorMemory): void {
  memory.conversation = memory.transcript = memory.contextPercent = memory.memo = undefined;
  memory.prompted = false;
  if (memory.turn) memory.turn.complaint = undefined;
}

/** A clear or a compaction looks like work, but is no turn. */
const awaitsCommand = ({ pending }: DetectorMemory): boolean =>
  pending?.kind === 'clear' || pending?.kind === 'compact';

export function beginTurn(memory: DetectorMemory, atMs: number, evidence: string): SeenTurn {
  if (awaitsCommand(memory)) memory.pending = undefined;
  const turn = { atMs, inputAtMs: memory.pending?.atMs };
  memory.prompted ||= memory.pending?.kind !== 'init';
  take(memory);
  memory.turns += 1;
  memory.turn = turn;
  memory.vouched = false;
  memory.notification = memory.memo = undefined;
  // The `idle` from before this input must not be mistaken for the end of its turn.
  memory.verdict = { activity: 'working', evidence };
  return turn;
}

/** The title or the screen has turned busy. */
export function sawWork(memory: DetectorMemory, atMs: number, evidence: string): void {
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
  const carriesOn = open && (open.endedAtMs === undefined || isWorking(memory.verdict.activity));
  (carriesOn ? open : beginTurn(memory, atMs, evidence)).seenWorking = true;
}
