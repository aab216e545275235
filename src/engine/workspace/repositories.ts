import { join, resolve as resolvePath } from 'node:path';
import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { CONFIG_FILE } from '../../core/task-file/config-file';
import { loadRepoConfig, type RepoConfig } from '../../core/task-file/repo-config';
import type { TaskSpec } from '../../core/task/spec';
import { propose } from '../../core/workspace/proposal';
import { BRANCHES } from '../../core/workspace/refs';
import { filesToRead } from '../../core/workspace/toolchains';
import type { AdoptableWorktree, FolderFacts, InventoryRow, Repo, Workspace } from '../../core/workspace/workspace';
import type { Files } from '../ports/executor';
import type { Checkout, Git, Location } from '../ports/git';
import type { State } from '../state/state';
import type { Inventory } from './inventory';

interface Parts extends Pick<State, 'tasks'> {
  readonly git: Git;
  readonly localFiles: Files;
  readonly platform: NodeJS.Platform;
  readonly inventory: Inventory;
}

interface WorkspaceRequest {
  /** The checkout that the task is queued in, and its settings. */
  readonly here: Location;
  readonly config: RepoConfig;
  readonly spec: TaskSpec;
  readonly environment: Environment;
  /** A worktree of the user's, to be used as it is. */
  readonly adopt?: string;
}

/** Looks at the user's own checkouts. It changes nothing in them. */
export class Repositories {
  constructor(private readonly parts: Parts) {}

  /** The checkout that holds `folder`. Rejects with `not_a_repository`, naming the way out. */
  locate(folder: string, environment: Environment): Promise<Location> {
    return this.parts.git.at(folder, environment).locate();
  }

  /**
   * The one rule for whose tasks belong to a folder: those of the checkout that holds it and, in a task's worktree, those
   * of that task's repository. A folder in no repository stands for itself, so the tasks of one that has gone are found.
   */
  async rootsOf(folders: readonly string[] | undefined): Promise<string[] | undefined> {
    if (!folders) return undefined;
    const { localFiles, inventory } = this.parts;
    // A window is nearly always open on the top of a checkout, and its tree should not wait for git to say so.
    const rootsOfOne = async (folder: string): Promise<string[]> => {
      if (await localFiles.exists(join(folder, '.git', 'HEAD'))) return [await localFiles.realPath(folder)];
      const { root } = await this.locate(folder, {});
      const rows = inventory.tasks().flatMap(({ workspace }) => workspace.inventory);
      return [root, ...rows.filter(({ worktree }) => worktree === root).map(({ repo }) => repo)];
    };
    const roots = await Promise.all(folders.map((folder) => rootsOfOne(folder).catch(() => [folder])));
    return [...new Set(roots.flat())];
  }

  /** Reads `.drover/config.yaml` from the user's checkout. A worktree's copy, which an agent can edit, is never read. */
  configOf(root: string): Promise<RepoConfig> {
    return loadRepoConfig(join(root, CONFIG_FILE), (path) => this.parts.localFiles.read(path));
  }

  async inspect(folder: string, environment: Environment): Promise<FolderFacts> {
    const { tasks, git, localFiles, platform } = this.parts;
    const { root, branch } = await this.locate(folder, environment);
    const checkout = git.at(root, environment);
    const [branches, committed, ignored] = await Promise.all([
      checkout.refs(BRANCHES),
      checkout.committedNames(),
      checkout.ignoredNames(),
    ]);
    const textOf = (name: string) =>
      localFiles.read(join(root, name)).then(
        (bytes) => new TextDecoder().decode(bytes),
        () => '',
      );
    const texts = await Promise.all(filesToRead(committed).map(async (name) => [name, await textOf(name)] as const));
    return {
      root,
      branches: branches.map(({ name }) => name),
      currentBranch: branch,
      hasSettings: await localFiles.exists(join(root, CONFIG_FILE)),
      hasTasks: tasks.query({ repos: [root], limit: 1 }).length > 0,
      proposal: propose({ committed, ignored, texts: Object.fromEntries(texts), onWindows: platform === 'win32' }),
    };
  }

  /** Finds a new task's repositories and their bases. */
  async resolve({ here, config, spec, environment, adopt }: WorkspaceRequest): Promise<Workspace> {
    const wanted = spec.repos.length > 0 ? spec.repos : [{ path: here.root, base: undefined }];
    const repos: Repo[] = [];
    for (const { path, base = spec.base } of wanted) {
      const git = this.parts.git.at(resolvePath(here.root, path), environment);
      const { root, branch, head } = path === here.root ? here : await git.locate();
      if (repos.some((repo) => repo.path === root))
        throw new DroverError('repo_repeated', `"${spec.title}" names the repository ${root} twice under "repos".`);
      if (spec.isolation === 'none' && base !== undefined && base !== branch)
        throw new DroverError(
          'base_not_checked_out',
          `"${spec.title}" runs in ${root} itself, which is not on "${oneLine(base)}". Switch to it, or leave out "base".`,
        );
      const start = base === undefined ? { baseBranch: branch, baseCommit: head } : await namedBase(git, base);
      if (!start)
        throw new DroverError('base_unknown', `${root} has no branch, tag or commit "${oneLine(base ?? '')}".`);
      const { settings } = root === here.root ? config : await this.configOf(root);
      repos.push({ path: root, ...start, settings });
    }
    if (adopt === undefined) return { repos, inventory: [] };

    const [repo, other] = repos;
    if (!repo || other || spec.isolation === 'none')
      throw new DroverError('workspace_reuse_unsupported', 'A task with an adopted worktree works in that one alone.');
    const row = await this.#adopted(repo, adopt, environment);
    return { repos: [{ ...repo, branch: row.branch }], inventory: [row] };
  }

  async adoptable(root: string, environment: Environment): Promise<AdoptableWorktree[]> {
    const { tasks, git, inventory } = this.parts;
    const rows = [...inventory.tasks(), ...tasks.active()].flatMap(({ workspace }) => workspace.inventory);
    const taken = new Set([root, ...rows.map(({ status, worktree }) => (status === 'removed' ? undefined : worktree))]);
    const [, ...linked] = await git.at(root, environment).worktrees();
    return linked.flatMap(({ path, branch, commit, missing }) =>
      missing || commit === undefined || taken.has(path) ? [] : [{ path, branch, commit }],
    );
  }

  async #adopted(repo: Repo, folder: string, environment: Environment): Promise<InventoryRow> {
    const { git, localFiles } = this.parts;
    const refuse = (why: string) => new DroverError('not_adoptable', `Cannot adopt ${folder}: ${why}`);
    const path = await localFiles.realPath(folder).catch(() => folder);
    const worktree = (await this.adoptable(repo.path, environment)).find((each) => each.path === path);
    if (!worktree) throw refuse(`it is not another worktree of ${repo.path}, or a task has it already.`);
    if (worktree.branch !== undefined && worktree.branch === repo.baseBranch)
      throw refuse('it is on the base branch itself. Name another base.');
    const [start = worktree.commit] = await git
      .at(repo.path, environment)
      .mergeBases(worktree.commit, [repo.baseCommit]);
    return { repo: repo.path, branch: worktree.branch, worktree: path, status: 'ready', kind: 'adopted', start };
  }
}

async function namedBase(git: Checkout, base: string): Promise<Pick<Repo, 'baseBranch' | 'baseCommit'> | undefined> {
  // Looked up in the list, since git would also resolve `refs/heads/main~2`, which is no branch to land on.
  const branch = (await git.refs(BRANCHES)).find(({ name }) => name === base || BRANCHES + name === base);
  if (branch) return { baseBranch: branch.name, baseCommit: branch.commit };
  const baseCommit = await git.resolve(base);
  return baseCommit === undefined ? undefined : { baseCommit };
}
