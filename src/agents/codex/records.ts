import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { DAY_MS } from '../../base/time';
import type { Known, Origin, Signal } from '../cli';
import { JsonLines } from '../transcript';
import { Rollout } from './transcript';

/** The title cuts the id short, but leaves its time and 42 random bits. */
const THREAD_ID = /\b[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4}-[\da-f]{4,12}/;

/** Transcripts are filed under the local date of the time that an id starts with, in a zone that we may not share. */
async function find(home: string, id: string): Promise<{ id: string; path: string } | undefined> {
  const createdAtMs = parseInt(id.replace('-', '').slice(0, 12), 16);
  for (const offsetMs of [0, -DAY_MS, DAY_MS]) {
    const folder = join(home, 'sessions', ...new Date(createdAtMs + offsetMs).toISOString().slice(0, 10).split('-'));
    const name = (await readdir(folder).catch(() => [])).find((file) => file.includes(id) && file.endsWith('.jsonl'));
    if (name) return { id: name.slice(name.indexOf(id)).slice(0, 36), path: join(folder, name) };
  }
  return undefined;
}

/** Follows the transcript of whichever conversation the title names. Codex writes none until the first prompt. */
export function records({ facts, atMs }: Origin): (known: Known) => Promise<readonly Signal[]> {
  let open: { readonly lines: JsonLines; readonly rollout: Rollout } | undefined;
  return async (known) => {
    const id = THREAD_ID.exec(known.title ?? '')?.[0] ?? known.conversation;
    if (id && !open?.rollout.id.startsWith(id)) {
      const found = await find(facts.home ?? '', id);
      open = found && { lines: new JsonLines(found.path), rollout: new Rollout(found.id, atMs) };
    }
    if (!id || !open) return [];
    const { lines, rollout } = open;
    for await (const record of lines.added()) rollout.add(record);
    return [{ type: 'conversation', id: rollout.id, transcript: lines.path }, ...rollout.signals(known)];
  };
}
