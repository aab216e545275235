import { join, relative, resolve, sep } from 'node:path';
import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import type { Task } from '../../core/task/task';
import { rowOf } from '../../core/workspace/workspace';
import type { Files } from '../ports/executor';
import type { Checkout, Git } from '../ports/git';
import type { Change } from '../state/change';
import type { State } from '../state/state';
import { stored } from '../state/values';
import type { Inventory } from './inventory';

interface Parts extends Pick<State, 'tasks' | 'values' | 'ledger'> {
  readonly git: Git;
  readonly localFiles: Files;
  readonly inventory: Inventory;
}

interface Request {
  readonly from?: string;
  readonly to: string;
  readonly environment: Environment;
}

/** Points tasks at the place that their repository was moved to. */
export class Relocation {
  constructor(private readonly parts: Parts) {}

  /** Returns the tasks that it changed. If it is cut short, calling it again changes the rest. */
  async relocate({ from: named, to: folder, environment }: Request): Promise<Task[]> {
    const { git, tasks, values, ledger } = this.parts;
    const { root: to } = await git.at(folder, environment).locate();
    const checkout = git.at(to, environment);
    const from = named === undefined ? await this.#findOldPlace(checkout, to) : resolve(named);
    const moving = from === to ? [] : tasks.query({ repos: [from] });
    if (moving.length === 0) throw new DroverError('repo_unknown', `No task has to be moved from ${from}.`);
    if (!(await this.#isSameRepository(checkout, from)))
      throw new DroverError(
        'repo_unknown',
        `${to} is not the repository that was at ${from}: it does not hold the work of its tasks. Nothing was changed.`,
      );

    const grants = [to, from].flatMap((path) => values.get(stored.grants(path)) ?? []);
    await ledger.setValues({ ...stored.grants(to).set(grants), ...stored.grants(from).set(undefined) });
    const moved: Task[] = [];
    for (const { id, workspace } of moving) {
      for (const { repo, kind, worktree } of workspace.inventory) {
        if (repo === from && kind !== 'inPlace' && worktree !== undefined)
          await checkout.reconnectWorktree(movedPath(worktree, from, to));
      }
      moved.push(await ledger.commit(id, this.#change(tasks.get(id), from, to)));
    }
    return moved;
  }

  async #findOldPlace(checkout: Checkout, to: string): Promise<string> {
    const { tasks, localFiles } = this.parts;
    const found: string[] = [];
    for (const path of new Set(tasks.query({}).flatMap(({ workspace }) => workspace.repos.map((repo) => repo.path))))
      if (!(await localFiles.exists(join(path, '.git'))) && (await this.#isSameRepository(checkout, path)))
        found.push(path);
    const [only, other] = found;
    if (only !== undefined && other === undefined) return only;
    throw new DroverError(
      'repo_unknown',
      only === undefined
        ? `No task has lost a repository that could now be ${to}.`
        : `${to} could have been at ${found.join(' or ')}. Say which with --from.`,
    );
  }

  /** A clone has the same base, but not what the tasks have saved. Git may have pruned the work of those long over. */
  async #isSameRepository(checkout: Checkout, from: string): Promise<boolean> {
    const { tasks, inventory } = this.parts;
    const all = tasks.query({ repos: [from] });
    const open = all.filter(({ id }) => inventory.has(id));
    for (const { workspace } of open.length > 0 ? open : all.slice(0, 1)) {
      for (const repo of workspace.repos.filter(({ path }) => path === from)) {
        const row = rowOf(workspace, repo);
        if ((await checkout.resolve(row?.saved?.files ?? row?.start ?? repo.baseCommit)) === undefined) return false;
      }
    }
    return true;
  }

  #change({ id, spec, workspace, review, warning }: Task, from: string, to: string): Change {
    const place = (path: string) => (path === from ? to : path);
    const byPlace = <Value>(record: Readonly<Record<string, Value>> | undefined) =>
      record && Object.fromEntries(Object.entries(record).map(([path, value]) => [place(path), value]));
    const comments = this.parts.values.get(stored.comments(id));
    return {
      task: {
        spec: { ...spec, repos: spec.repos.map((repo) => ({ ...repo, path: place(repo.path) })) },
        warning: warning?.includes(from) ? undefined : warning,
      },
      workspace: {
        repos: workspace.repos.map((repo) => ({ ...repo, path: place(repo.path) })),
        inventory: workspace.inventory.map((row) =>
          row.repo === from ? { ...row, repo: to, worktree: row.worktree && movedPath(row.worktree, from, to) } : row,
        ),
      },
      review: {
        conflicted: byPlace(review.conflicted),
        landing: review.landing && { ...review.landing, moves: byPlace(review.landing.moves) },
      },
      values: comments && stored.comments(id).set(comments.map((each) => ({ ...each, repo: place(each.repo) }))),
      notes: [{ kind: 'state', text: `Its repository has moved from ${from} to ${to}` }],
    };
  }
}

/** A worktree inside the repository's folder has moved with it. */
const movedPath = (path: string, from: string, to: string): string =>
  (path + sep).startsWith(from + sep) ? join(to, relative(from, path)) : path;
