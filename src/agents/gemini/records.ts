import { readdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Known, Origin, Signal } from '../cli';
import { inFull } from './tools';
import { Chat } from './transcript';
import { projectName } from './home';
import { RESUMING } from './screen';

/** A prompt reaches the transcript within this long of the title showing work, even on a busy machine. */
const SAME_TURN_MS = 3000;

/** The transcripts in a folder that have changed since the launch. */
async function changedChats({ facts: { home = '' }, cwd, atMs }: Origin): Promise<string[]> {
  const name = await projectName(home, cwd);
  if (!name) return [];
  const folder = join(home, 'tmp', name, 'chats');
  const changed = [];
  for (const file of await readdir(folder).catch(() => [])) {
    const stats = file.endsWith('.jsonl') ? await stat(join(folder, file)).catch(() => undefined) : undefined;
    if (stats && stats.mtimeMs >= atMs) changed.push(join(folder, file));
  }
  return changed;
}

/**
 * Which of a folder's conversations is this session's. Gemini CLI does not say, and a person may run another there.
 * It is the known one, unless that was cleared: then it is the newer one whose prompt came with the turn's start.
 */
function ours(chats: readonly Chat[], origin: Origin, known: Known): Chat | undefined {
  const id = known.conversation ?? (known.clearedAtMs === undefined ? origin.resume : undefined);
  const current = chats.findLast(({ header }) => id !== undefined && header?.sessionId === id);
  const turnAtMs = known.submittedAtMs ?? known.turnAtMs ?? Date.now();
  const distance = (chat?: Chat) => Math.abs((chat?.turn?.atMs ?? 0) - turnAtMs);
  const sinceMs = Math.max(origin.atMs, known.clearedAtMs ?? 0, current?.turn?.atMs ?? 0);
  const [newer] = chats
    .filter(({ header, turn }) => turn && header?.kind === 'main' && Date.parse(header.startTime) >= sinceMs)
    .sort((one, other) => distance(one) - distance(other));
  // Only a clear that was typed by hand goes unreported.
  return !current || (known.submittedAtMs === undefined && distance(newer) < Math.min(SAME_TURN_MS, distance(current)))
    ? newer
    : current;
}

export function records(origin: Origin): (known: Known) => Promise<readonly Signal[]> {
  const chats = new Map<string, Chat>();
  return async (known) => {
    for (const path of await changedChats(origin)) {
      const chat = chats.get(path) ?? new Chat(path, origin.cwd, origin.atMs);
      chats.set(path, chat);
      await chat.catchUp();
    }
    const chat = ours([...chats.values()], origin, known);
    const id = chat?.header?.sessionId;
    const resuming = origin.resume && (known.turnAtMs ?? known.submittedAtMs ?? known.clearedAtMs) === undefined;
    const memo = { type: 'memo', value: resuming ? RESUMING : undefined } as const;
    if (!chat || !id) return [memo];
    const folders = { cwd: origin.cwd, plans: join(dirname(dirname(chat.path)), id, 'plans') };
    const ask = known.asking && (await inFull(known.asking, chat.waiting, folders));
    return [
      { type: 'conversation', id, transcript: chat.path },
      memo,
      ...chat.signals(known),
      ...(ask ? [{ type: 'in-full', ask } as const] : []),
    ];
  };
}
