import { realpath } from 'node:fs/promises';
import { resolve as resolvePath } from 'node:path';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import type { AdoptableWorktree, InventoryRow, Repo, Workspace } from '../../core/workspace/workspace';
import type { Checkout, Git } from '../ports/git';
import type { WorkspaceRequest } from './contract';
import type { Records } from './inventory';
import { BRANCHES } from './refs';

export async function resolveWorkspace(git: Git, records: Records, request: WorkspaceRequest): Promise<Workspace> {
  const { here, spec, environment, settingsOf, adopt } = request;
  const wanted = spec.repos.length > 0 ? spec.repos : [{ path: here.root, base: undefined }];
  const repos: Repo[] = [];
  for (const { path, base = spec.base } of wanted) {
    const folder = git.at(resolvePath(here.root, path), environment);
    const found = path === here.root ? here : await folder.locate();
    if (repos.some((repo) => repo.path === found.root))
      throw new DroverError('repo_repeated', `"${spec.title}" names the repository ${found.root} twice under "repos".`);
    if (spec.isolation === 'none' && base !== undefined && base !== found.branch)
      throw new DroverError(
        'base_not_checked_out',
        `"${spec.title}" runs in ${found.root} itself, which is not on "${oneLine(base)}". Switch to it, or leave out "base".`,
      );
    const start = base === undefined ? { baseBranch: found.branch, baseCommit: found.head } : await named(folder, base);
    if (!start)
      throw new DroverError('base_unknown', `${found.root} has no branch, tag or commit "${oneLine(base ?? '')}".`);
    repos.push({ path: found.root, ...start, settings: await settingsOf(found.root) });
  }
  if (adopt === undefined) return { repos, inventory: [] };

  const [repo, other] = repos;
  if (!repo || other || spec.isolation === 'none')
    throw new DroverError('workspace_reuse_unsupported', 'A task with an adopted worktree works in that one alone.');
  const row = await adopted(git.at(repo.path, environment), records, repo, adopt);
  return { repos: [{ ...repo, branch: row.branch }], inventory: [row] };
}

async function named(git: Checkout, base: string): Promise<Pick<Repo, 'baseBranch' | 'baseCommit'> | undefined> {
  // Looked up in the list, since git would also resolve `refs/heads/main~2`, which is no branch to land on.
  const branch = (await git.refs(BRANCHES)).find(({ name }) => name === base || BRANCHES + name === base);
  if (branch) return { baseBranch: branch.name, baseCommit: branch.commit };
  const baseCommit = await git.resolve(base);
  return baseCommit === undefined ? undefined : { baseCommit };
}

export async function adoptable(git: Checkout, records: Records, root: string): Promise<AdoptableWorktree[]> {
  const rows = [...records.live(), ...records.ledger.active()].flatMap(({ workspace }) => workspace.inventory);
  const taken = new Set([root, ...rows.map(({ status, worktree }) => (status === 'removed' ? undefined : worktree))]);
  const [, ...linked] = await git.worktrees();
  return linked.flatMap(({ path, branch, commit, missing }) =>
    missing || commit === undefined || taken.has(path) ? [] : [{ path, branch, commit }],
  );
}

async function adopted(git: Checkout, records: Records, repo: Repo, folder: string): Promise<InventoryRow> {
  const path = await realpath(folder).catch(() => folder);
  const worktree = (await adoptable(git, records, repo.path)).find((each) => each.path === path);
  if (!worktree)
    throw new DroverError(
      'not_adoptable',
      `Cannot adopt ${folder}: it is not another worktree of ${repo.path}, or a task has it already.`,
    );
  if (worktree.branch !== undefined && worktree.branch === repo.baseBranch)
    throw new DroverError(
      'not_adoptable',
      `Cannot adopt ${folder}: it is on the base branch itself. Name another base.`,
    );
  const [start = worktree.commit] = await git.mergeBases(worktree.commit, [repo.baseCommit]);
  return { repo: repo.path, branch: worktree.branch, worktree: path, status: 'ready', kind: 'adopted', start };
}
