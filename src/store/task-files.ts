import { constants } from 'node:fs';
import { lstat, mkdir, open, readFile, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { DroverError, messageOf, unlessMissing } from '../base/errors';
import { Lanes } from '../base/lanes';
import type { Logger } from '../base/logger';
import { parseJson } from '../base/text';
import { updated, type KeptEntry } from '../core/conversation/entries';
import { faultIn } from '../core/stored';
import { privateSchema, type Private } from '../core/task/spec';
import type { TaskFiles } from '../engine/ports/store';
import { ConversationFile } from './conversation-file';
import { checksumOf, explainDiskFull, PRIVATE_FOLDER, syncFolder, writeDurably } from './disk';
import { TimelineFile } from './timeline-file';

const PRIVATE = 'private.json';
const SHARED = 'shared';
/** More than the tasks that run at once. Forgetting one costs only a longer line in its file. */
const CONVERSATIONS_REMEMBERED = 64;

function within(folder: string, name: string): string {
  if (name === basename(name) && !['', '.', '..'].includes(name)) return join(folder, name);
  throw new DroverError('invalid_name', `${JSON.stringify(name)} cannot name a file in ${folder}.`);
}

/** An agent writes here, so the name may stand for a link or a pipe. Neither is followed or waited on. */
async function readStart(path: string, maxBytes: number): Promise<string | undefined> {
  if (!(await unlessMissing(lstat(path)))?.isFile()) return undefined;
  const file = await unlessMissing(open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK));
  if (!file) return undefined;
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(maxBytes, (await file.stat()).size)));
    // The decoder holds back a character that the limit cut in two.
    return new StringDecoder().write(buffer.subarray(0, bytesRead));
  } finally {
    await file.close();
  }
}

const sealed = (value: Private) => JSON.stringify({ check: checksumOf(JSON.stringify(value)), ...value });

/** A file that 0.1.0 wrote has no `check`. The schema is strict, so a file whose `check` is misspelt does not pass. */
function unsealed(text: string | undefined): Private | undefined {
  const { check, ...value } = (parseJson(text ?? '') ?? {}) as { check?: unknown };
  const isIntact = check === undefined || check === checksumOf(JSON.stringify(value));
  return isIntact && !faultIn(privateSchema, value) ? (value as Private) : undefined;
}

interface Options {
  readonly home: string;
  readonly logger: Logger;
  /** Tells the user of damage. */
  readonly report: (notice: string) => void;
}

export async function openTaskFiles({ home, logger, report }: Options): Promise<TaskFiles> {
  const root = join(home, 'tasks');
  const explain = (error: unknown) => explainDiskFull(error, home);
  await mkdir(root, PRIVATE_FOLDER).catch(explain);

  const lanes = new Lanes();

  /** One piece of work at a time on each task's files, so that the last call made is the last to write. */
  const inTurn = <Result>(task: string, work: (folder: string) => Promise<Result>): Promise<Result> =>
    lanes.run(task, () => work(within(root, task))).catch(explain);

  const timelineOf = (task: string, folder: string) =>
    new TimelineFile(folder, () =>
      report(`The timeline of task ${task} in ${folder} is damaged, so some entries are missing. Its work is intact.`),
    );

  const conversations = new Map<string, ConversationFile>();
  /** By task and id: the entries that wait for their turn to be written, which later ones can still join. */
  const unwritten = new Map<string, Map<string, KeptEntry>>();

  function appendConversation(task: string, entries: readonly KeptEntry[]): void {
    const waiting = unwritten.get(task);
    const batch = waiting ?? new Map<string, KeptEntry>();
    for (const entry of entries) batch.set(entry.id, updated(batch.get(entry.id), entry));
    if (waiting) return;
    unwritten.set(task, batch);
    inTurn(task, (folder) => {
      unwritten.delete(task);
      const file = conversations.get(task) ?? new ConversationFile(folder);
      if (conversations.size > CONVERSATIONS_REMEMBERED) conversations.clear();
      conversations.set(task, file);
      return file.append([...batch.values()]);
    }).catch((error: unknown) => logger.warn(`Cannot add to the conversation of ${task}: ${messageOf(error)}`));
  }

  async function makeShared(folder: string): Promise<string> {
    await mkdir(join(folder, SHARED), PRIVATE_FOLDER);
    return join(folder, SHARED);
  }

  return {
    writePrivate: (task, value) =>
      inTurn(task, async (folder) => {
        const isNew = await mkdir(folder, PRIVATE_FOLDER);
        await Promise.all([writeDurably(join(folder, PRIVATE), sealed(value)), isNew && syncFolder(root)]);
      }),
    readPrivate: (task) =>
      inTurn(task, async (folder) => {
        const value = unsealed(await unlessMissing(readFile(join(folder, PRIVATE), 'utf8')));
        if (value) return value;
        report(
          `${join(folder, PRIVATE)} is damaged or missing, so task ${task} has lost its environment. ` +
            'Retry gives it yours. If it had "env" values or MCP steps, queue it again instead.',
        );
        return undefined;
      }),
    appendTimeline(task, entries) {
      inTurn(task, async (folder) => {
        await mkdir(folder, PRIVATE_FOLDER);
        await timelineOf(task, folder).append(entries);
      }).catch((error: unknown) => logger.warn(`Cannot add to the timeline of ${task}: ${messageOf(error)}`));
    },
    readTimeline: (task, limit) => inTurn(task, (folder) => timelineOf(task, folder).read(limit)),
    appendConversation,
    readConversation: (task) => inTurn(task, (folder) => new ConversationFile(folder).read()),
    sharedFolder: (task) => inTurn(task, makeShared),
    writeShared: (task, name, text) =>
      inTurn(task, async (folder) => {
        const path = within(await makeShared(folder), name);
        await writeDurably(path, text);
        return path;
      }),
    readShared: (task, name, maxBytes) =>
      inTurn(task, (folder) => readStart(within(join(folder, SHARED), name), maxBytes)),
    forget: (task) => inTurn(task, (folder) => rm(folder, { recursive: true, force: true })),
    close: () => lanes.drained(),
  };
}
