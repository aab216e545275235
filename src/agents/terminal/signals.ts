import { head, oneLine, tail } from '../../base/text';
import type { Ask } from '../../core/question/question';
import type { Update } from '../../engine/ports/agents';
import type { Asking, Signal } from '../cli';
import { openTurn, screenKey, type Memory } from './memory';
import { withTotal } from './spending';
import { awaitsCommand, beginTurn, forgetConversation, take } from '../detector/turns';

/** The memory is stored with every update, so what it quotes is bounded. */
const MAX_TEXT = 100_000;
const TOOLS_REMEMBERED = 50;

export type Note = Update['notes'][number];

export interface Source {
  readonly atMs: number;
  /** The journal entry, if the signal came by hook. */
  readonly hook?: { readonly seq: number; readonly held: boolean; readonly body: unknown };
}

/** Takes in what a hook or a transcript said, and gives a note for the timeline if it deserves one. */
export function hear(memory: Memory, signal: Signal, source: Source): Note | undefined {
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
      memory.held = memory.held.filter(({ call }) => call !== signal.call);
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
    case 'memo':
      memory.memo = signal.value;
  }
  return undefined;
}

type Of<Type> = Extract<Signal, { type: Type }>;

function turnBegan(memory: Memory, { id, prompt }: Of<'turn-began'>, { atMs }: Source): Note | undefined {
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

/** Unlike a hook, a transcript comes late, repeats itself, and promises no word of the turn's end. */
function turnRecorded(memory: Memory, { id, prompt }: Of<'turn-began'>, { atMs }: Source): Note | undefined {
  if (id === memory.recordedTurn || awaitsCommand(memory)) return undefined;
  memory.recordedTurn = id;
  const turn = memory.pending ? beginTurn(memory, atMs, 'its transcript has the prompt') : memory.turn;
  if (!turn || turn.announced || turn.id !== undefined) return undefined;
  turn.id = id;
  return prompt === undefined || turn.inputAtMs !== undefined ? undefined : promptNote(prompt, id, atMs);
}

function turnEnded(memory: Memory, { interrupted, background, mayAsk }: Of<'turn-ended'>, atMs: number): void {
  const { turn } = memory;
  // With input pending, this is a late word about the turn before it.
  if (!turn || memory.pending) return;
  Object.assign(turn, { endedAtMs: atMs, interrupted, background, doing: undefined });
  memory.vouched = !mayAsk && !turn.queued;
  if (!background?.agents) memory.held = [];
}

function toolCalled(memory: Memory, { id, text, edits }: Of<'tool'>, { atMs, hook }: Source): Note | undefined {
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
  return { kind: 'tool', id: `tool-${id}`, atMs, text: oneLine(text) };
}

function asked(memory: Memory, { ask, call, keep }: Of<'asked'>, { hook }: Source): void {
  if (!hook?.held) return;
  memory.held.push({ hook: hook.seq, ask: keyed(ask, `hook-${hook.seq}`), call, body: keep ?? hook.body });
}

const keyed = (ask: Asking, key: string): Ask => ({
  ...ask,
  key,
  detail: ask.detail && { ...ask.detail, text: head(ask.detail.text, MAX_TEXT) },
});
