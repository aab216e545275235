// Keeps what respawn's own steps write, init's files and notes, out of the task's commits and its progress.
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '../../base/errors';
import type { Task } from '../../core/task/task';
import type { Run } from '../state/run';

const BACKUP = 'before-init.json';
const MAX_BACKUP_BYTES = 20_000_000;

const NOTE_NAME = /(^|\/)[^/]*(hand-?o(ver|ff)|notes?|progress|status|todo|memory)[^/]*\.(md|txt)$/i;

/** Names the stored value that lists the files under guard. It outlives an attempt that is cancelled during init. */
const guardKey = ({ id }: Run): string => `init-files:${id}`;
const guarded = (run: Run) => run.parts.ledger.store.value(guardKey(run)) as string[] | undefined;

const leaving = ({ workspace }: Task, leftOut: readonly string[]) => ({ workspace: { ...workspace, leftOut } });

const contentOf = (path: string) => unlessMissing(readFile(path, 'base64'));

const initFiles = ({ parts, task }: Run) => parts.agents.get(task.agent.name, parts.settings()).initFiles;

/** Before init: saves the files that it writes, and hides them from checkpoints until they are put back. */
export async function guardInitFiles(run: Run): Promise<void> {
  const paths = initFiles(run);
  if (paths.length === 0 || guarded(run)) return;
  const contents = await Promise.all(paths.map((path) => contentOf(join(run.folder, path))));
  await run.parts.files.writeShared(run.id, BACKUP, JSON.stringify(contents));
  const leftOut = [...(run.task.workspace.leftOut ?? []), ...paths];
  await run.commit({}, { task: leaving(run.task, leftOut), values: { [guardKey(run)]: paths } });
}

/**
 * After init, whose findings stay in the agent's context. Merely hiding its files for good would not do: the agent's
 * own `git add` would commit them, and an edit that the job does call for would be lost.
 */
export async function restoreInitFiles(run: Run): Promise<void> {
  const paths = guarded(run);
  if (!paths) return;
  const backup = await run.parts.files.readShared(run.id, BACKUP, MAX_BACKUP_BYTES);
  const contents = JSON.parse(backup ?? '[]') as (string | null)[];
  for (const [index, path] of paths.entries()) {
    const file = join(run.folder, path);
    const before = contents[index];
    if (before === null) await rm(file, { force: true });
    else if (before !== undefined && before !== (await contentOf(file))) await writeFile(file, before, 'base64');
  }
  const leftOut = run.task.workspace.leftOut?.filter((path) => !paths.includes(path)) ?? [];
  await run.commit({}, { task: leaving(run.task, leftOut), values: { [guardKey(run)]: undefined } });
}

/** After an update that changed the trees: a new file that is plainly a note stays in the worktree, uncommitted. */
export async function leaveOutNotes(run: Run): Promise<void> {
  const { task, parts } = run;
  const [before, after] = [run.turn.tree, task.review.tree].map((fingerprint) => fingerprint?.split('+')[0]);
  if (!before || !after) return;
  const changes = await parts.git.at(run.folder, await parts.environments.of(task)).changes(before, after);
  const notes = changes
    .filter(({ path, status }) => status === 'added' && NOTE_NAME.test(path))
    .map(({ path }) => path);
  if (notes.length === 0) return;
  const text = `Left out of commits, as a hand-over note: ${notes.join(', ')}`;
  const leftOut = [...(run.task.workspace.leftOut ?? []), ...notes];
  await run.commit({}, { task: leaving(run.task, leftOut), notes: [{ kind: 'decision', text }] });
  await parts.workspaces.checkpoint(run.id, 'Without notes');
}
