import { join } from 'node:path';
import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { MINUTE_MS } from '../../base/time';
import { hookRefusalSchema, type HookRefusal } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import { BRANCHES } from '../../core/workspace/refs';
import {
  folderOf,
  taskReposOf,
  variablesOf,
  type InventoryRow,
  type SavedWork,
  type TaskRepo,
} from '../../core/workspace/workspace';
import type { Place } from '../ports/executor';
import type { TaskScript, Checkout, Exclusions, Git, Snapshot } from '../ports/git';
import type { Places } from '../sessions/places';
import type { Environments } from '../state/environments';
import type { Tasks } from '../state/tasks';

/** Git in any folder, with one task's environment. */
export type GitAt = (folder: string, signal?: AbortSignal) => Checkout;
/** With `callers`, git gets that environment in place of the task's. */
export type GitFor = (task: string, callers?: Environment) => Promise<GitAt>;

/** The rest of a task's `env` is for its sandbox or its executor. Outside, it could make git load a file of the task's. */
const IDENTITY_VARIABLE = /^GIT_(AUTHOR|COMMITTER)_/;

export const gitForTasks =
  (git: Git, tasks: Tasks, environments: Environments, places: Places): GitFor =>
  async (id, callers) => {
    const { environment, env } = await environments.read(id);
    return (folder, signal) => {
      const { spec, workspace } = tasks.get(id);
      const { repos, inventory } = workspace;
      const repo =
        repos.find(({ path }) => path === folder)?.path ?? inventory.find(({ worktree }) => worktree === folder)?.repo;
      const cwd = taskReposOf(workspace).flatMap(({ row }) => (row.repo === repo && folderOf(row)) || [])[0];

      async function run({ script, stdin, limitMs: timeoutMs, tree, isOptional }: TaskScript) {
        const { remote } = await places.of(id);
        if (remote && remote.instance === undefined && (await isOptional?.())) return undefined;
        const stop = signal ?? new AbortController().signal;
        const all = { ...(environment ?? callers), DROVER_TASK: id, ...variablesOf(workspace), ...env };
        const runIn = async (place: Place) => {
          const shell = { command: '/bin/sh', args: ['-c', script], cwd, env: place.environment(all) };
          const ran = await place.exec({ ...shell, stdin, timeoutMs }, signal);
          // A hook may have mended the files.
          if (place.remote) await place.pull(stop);
          return ran;
        };
        return places.use(id, stop, runIn, { also: cwd && tree ? { worktree: cwd, tree } : undefined });
      }

      const sandbox = (spec.sandbox ?? spec.executor) && (cwd === undefined ? {} : { run });
      const own = Object.entries(env).filter(([name]) => !sandbox || IDENTITY_VARIABLE.test(name));
      const variables = callers ?? (environment ? { ...environment, ...Object.fromEntries(own) } : {});
      return git.at(folder, variables, signal, { id, repo, secrets: Object.values(env), sandbox });
    };
  };

/** A hook that runs a test suite gets time to finish. One that waits for a key does not hold a task all night. */
export const HOOK_LIMIT_MS = 10 * MINUTE_MS;

export const hookRefusal = (error: unknown): HookRefusal | undefined =>
  error instanceof DroverError && error.code === 'commit_refused'
    ? hookRefusalSchema.safeParse(error.data).data
    : undefined;

export function exclusionsOf(
  { workspace }: Task,
  { repo, kind, copied, start, updates = [] }: InventoryRow,
): Exclusions {
  const baseBranch = workspace.repos.find(({ path }) => path === repo)?.baseBranch;
  return {
    bases: [start, ...updates, ...(baseBranch === undefined ? [] : [BRANCHES + baseBranch])],
    unmark: kind === 'made',
    untracked: copied,
    unchanged: repo === workspace.repos[0]?.path ? workspace.leftOut : undefined,
  };
}

/** A file as the task's agent would name it. */
export function nameForAgent({ workspace }: Task, { repo, path }: { repo: string; path: string }): string {
  const [first, ...others] = taskReposOf(workspace);
  if (repo === first?.repo.path) return path;
  return join(others.find((taskRepo) => taskRepo.repo.path === repo)?.row.worktree ?? repo, path);
}

export const fingerprintOf = (trees: readonly string[]): string => trees.join('+');

export const treesOf = (fingerprint: string): string[] => fingerprint.split('+').filter(Boolean);

export const savedWork = ({ head, commit, dirty }: Snapshot): SavedWork => ({ head, files: dirty ? commit : head });

export const baseTip = async (git: Checkout, { repo }: Pick<TaskRepo, 'repo'>): Promise<string | undefined> =>
  repo.baseBranch === undefined ? undefined : git.resolve(BRANCHES + repo.baseBranch);

/** The task's floor: the commit that it started from, or the latest commit of the base that landing has merged in. */
export async function floorOf(git: Checkout, row: InventoryRow, commit: string): Promise<string> {
  for (const update of row.updates?.toReversed() ?? []) if (await git.isAncestor(update, commit)) return update;
  return row.start;
}

/**
 * What a task's own diff is measured from. That is its floor, unless its agent or the user has merged or rebased on a
 * later base, whose changes are not the task's either.
 */
export async function originOf(git: Checkout, taskRepo: TaskRepo, commit: string): Promise<string> {
  const { row } = taskRepo;
  if (row.kind === 'inPlace') return row.start;
  const [floor, tip] = await Promise.all([floorOf(git, row, commit), row.landed ? undefined : baseTip(git, taskRepo)]);
  const [one = floor, other] = await git.mergeBases(commit, tip === undefined ? [floor] : [floor, tip]);
  if (other === undefined) return one;
  const both = await git.merge(one, other);
  if (both.conflicts.length === 0) return both.tree;
  return one === floor ? other : one;
}
