import { join, posix } from 'node:path';
import * as z from 'zod';
import { unlessMissing } from '../../base/errors';
import { parseJson } from '../../base/text';
import { readStored } from '../../core/stored';
import type { Agents } from '../ports/agents';
import type { Files } from '../ports/executor';
import type { Places } from '../sessions/places';
import type { Run } from '../state/run';
import type { State } from '../state/state';
import { stored } from '../state/values';
import { treesOf, type GitFor } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';

const BACKUP = 'before-init.json';
const MAX_BACKUP_BYTES = 20_000_000;
/** Each file in base64, or null if it did not exist. */
const backupSchema = z.array(z.string().nullable());

const NOTE_NAME = /(^|\/)[^/]*(hand-?o(ver|ff)|notes?|progress|status|todo|memory)[^/]*\.(md|txt)$/i;

interface Parts extends Pick<State, 'values' | 'taskFiles' | 'settings'> {
  readonly agents: Agents;
  readonly localFiles: Files;
  readonly places: Places;
  readonly gitFor: GitFor;
  readonly workspaces: Workspaces;
}

/** Keeps what respawn's own steps write, init's files and notes, out of the task's commits and its progress. */
export class OwnFiles {
  constructor(private readonly parts: Parts) {}

  /** Before init: saves the files that it writes, and hides them from checkpoints until they are put back. */
  async saveInitFiles(run: Run): Promise<void> {
    const { values, taskFiles, agents, settings } = this.parts;
    const paths = agents
      .get(run.task.agent.name, settings())
      .initFiles.map((name) => posix.join(run.task.spec.cwd ?? '', name));
    if (paths.length === 0 || values.get(stored.initFiles(run.id))) return;
    const contents = await this.#withFiles(run, (files) =>
      Promise.all(paths.map((path) => contentOf(files, join(run.worktree, path)))),
    );
    await taskFiles.writeShared(run.id, BACKUP, JSON.stringify(contents));
    const leftOut = [...(run.task.workspace.leftOut ?? []), ...paths];
    await run.commit({}, { workspace: { leftOut }, values: stored.initFiles(run.id).set(paths) });
  }

  /**
   * After init, whose findings stay in the agent's context. Hiding its files for good would not do: the agent's own
   * `git add` would commit them, and an edit that the job does call for would be lost.
   */
  async restoreInitFiles(run: Run): Promise<void> {
    const { values, taskFiles } = this.parts;
    const paths = values.get(stored.initFiles(run.id));
    if (!paths) return;
    const backup = await taskFiles.readShared(run.id, BACKUP, MAX_BACKUP_BYTES);
    const contents = readStored(backupSchema, parseJson(backup ?? '[]'), BACKUP);
    await this.#withFiles(run, async (files) => {
      for (const [index, path] of paths.entries()) {
        const file = join(run.worktree, path);
        const before = contents[index];
        if (before === null) await files.remove(file);
        else if (before !== undefined && before !== (await contentOf(files, file)))
          await files.write(file, Buffer.from(before, 'base64'));
      }
    });
    const leftOut = run.task.workspace.leftOut?.filter((path) => !paths.includes(path)) ?? [];
    await run.commit({}, { workspace: { leftOut }, values: stored.initFiles(run.id).set(undefined) });
  }

  /** After an update that changed the trees: a new file that is plainly a note stays in the worktree, uncommitted. */
  async leaveOutNotes(run: Run): Promise<void> {
    const { gitFor, workspaces } = this.parts;
    const [before, after] = [run.turn.tree, run.task.review.tree].map((fingerprint) => treesOf(fingerprint ?? '')[0]);
    if (!before || !after) return;
    const at = await gitFor(run.id);
    const notes = (await at(run.worktree).changes(before, after))
      .filter(({ path, status }) => status === 'added' && NOTE_NAME.test(path))
      .map(({ path }) => path);
    if (notes.length === 0) return;
    const text = `Left out of commits, as a hand-over note: ${notes.join(', ')}`;
    const leftOut = [...(run.task.workspace.leftOut ?? []), ...notes];
    await run.commit({}, { workspace: { leftOut }, notes: [{ kind: 'decision', text }] });
    await workspaces.checkpoint(run.id, 'Without notes');
  }

  /** In a sandbox or on an executor, init's file may have become a link to one of the user's. */
  #withFiles<Result>(run: Run, work: (files: Files) => Promise<Result>): Promise<Result> {
    const { places, localFiles } = this.parts;
    const { spec, placement } = run.task;
    if (!spec.sandbox && !placement) return work(localFiles);
    return places.use(run.id, run.signal, async (place) => {
      const result = await work(place.files);
      await place.pull(run.signal);
      return result;
    });
  }
}

const contentOf = async (files: Files, path: string): Promise<string | undefined> =>
  (await unlessMissing(files.read(path)))?.toString('base64');
