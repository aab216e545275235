import { readdir, realpath, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Known, Origin, Signal } from '../cli';
import { inFull } from './calls';
import { Chat } from './chat';
import { projectName } from './home';

/** The transcripts in a folder that have changed since the launch. */
async function changedChats({ facts: { home = '' }, cwd, atMs }: Origin): Promise<string[]> {
  const name = await projectName(home, await realpath(cwd).catch(() => cwd));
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
 * It is the known one for as long as prompts arrive in it, else the one whose prompt came closest to the turn's start.
 */
function ours(chats: readonly Chat[], origin: Origin, known: Known): Chat | undefined {
  const { clearedAtMs, turnAtMs = Date.now() } = known;
  const id = known.conversation ?? (clearedAtMs === undefined ? origin.resume : undefined);
  const current = chats.findLast(({ header }) => id !== undefined && header?.sessionId === id);
  if (current) return current;
  const distance = ({ turn }: Chat) => Math.abs((turn?.atMs ?? 0) - turnAtMs);
  return chats
    .filter(
      ({ header, turn }) =>
        turn && header?.kind === 'main' && Date.parse(header.startTime) >= (clearedAtMs ?? origin.atMs),
    )
    .sort((one, other) => distance(one) - distance(other))[0];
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
    if (!chat || !id) return [];
    const folders = { cwd: origin.cwd, plans: join(dirname(dirname(chat.path)), id, 'plans') };
    const ask = known.asking && (await inFull(known.asking, chat.waiting, folders));
    return [
      { type: 'conversation', id, transcript: chat.path },
      ...chat.signals(),
      ...(ask ? [{ type: 'in-full', ask } as const] : []),
    ];
  };
}
