import type { Reading } from '../../core/session/reading';
import type { Memory } from '../terminal/memory';
import { spent } from '../terminal/spending';

export function readingOf(memory: Memory): Reading {
  const { turn, exit } = memory;
  const { ask, held, ...verdict } = memory.verdict;
  return {
    ...verdict,
    ...(exit && { activity: 'exited', evidence: 'its process has ended', beforeExit: verdict.activity, exit }),
    screenOnly: !memory.hooked,
    doing: verdict.activity === 'working' ? (turn?.doing ?? memory.sight.doing) : undefined,
    taken: memory.taken.findLast(({ kind }) => kind !== 'aside')?.id,
    turns: memory.turns,
    interrupted: turn?.interrupted === true || (turn?.takenBack === true && turn.message === undefined),
    message: turn?.message ?? turn?.shownMessage ?? (exit && memory.sight.message),
    asks: ask ? [ask] : memory.held.map((each) => each.ask),
    conversation: memory.conversation,
    conversationMissing: memory.conversationMissing,
    lastEdited: memory.lastEdited,
    usage: spent(memory.spending),
    contextPercent: memory.contextPercent,
    userInputAtMs: memory.userInputAtMs,
  };
}
