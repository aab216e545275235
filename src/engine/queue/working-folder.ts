import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { oneLine } from '../../base/text';
import type { TaskSpec } from '../../core/task/spec';
import { invalidTask } from '../../core/task-file/problem';
import type { TaskEntry } from '../../core/task-file/read-tasks';
import type { Workspace } from '../../core/workspace/workspace';
import type { Files } from '../ports/executor';

/** A folder as git would name it: empty for the top, and absent if it is outside. */
async function fromTop(files: Files, root: string, folder: string): Promise<string | undefined> {
  const path = relative(root, await files.realPath(folder).catch(() => folder));
  return isAbsolute(path) || path.split(sep)[0] === '..' ? undefined : path.replaceAll(sep, '/');
}

/** Notes which folder of its first repository a task was queued in. */
export async function withQueuedFolder(files: Files, workspace: Workspace, folder: string): Promise<Workspace> {
  const [first, ...others] = workspace.repos;
  const queuedIn = first && folder !== first.path && (await fromTop(files, first.path, folder));
  return queuedIn ? { ...workspace, repos: [{ ...first, queuedIn }, ...others] } : workspace;
}

/** The task's spec, with its `cwd` from the top of its first repository. */
export async function withCheckedCwd(files: Files, entry: TaskEntry, { repos }: Workspace): Promise<TaskSpec> {
  const { cwd: written, ...spec } = entry.spec;
  const root = repos[0]?.path;
  if (written === undefined || root === undefined) return spec;
  const refuse = (why: string) => invalidTask([entry.problem('cwd', `"${oneLine(written)}" ${why}`)]);
  const cwd = await fromTop(files, root, resolve(root, written.replaceAll('\\', '/')));
  if (cwd === undefined || cwd.split('/').includes('.git')) throw refuse(`is not among the files of ${root}.`);
  // Another base, or a task that comes first, may have a folder that the checkout lacks.
  const startsElsewhere = entry.after.length > 0 || (spec.base ?? spec.repos[0]?.base) !== undefined;
  if (!startsElsewhere && !(await files.list(join(root, cwd)).catch(() => undefined)))
    throw refuse(`is not a folder in ${root}. Give its path from there.`);
  return cwd ? { ...spec, cwd } : spec;
}
