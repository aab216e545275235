import { existsSync } from 'node:fs';
import { appendFile, copyFile, mkdir, readdir, readFile, rename, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../../base/environment';
import { DroverError, unlessMissing } from '../../../base/errors';
import { Lanes } from '../../../base/lanes';
import { BRANCHES } from '../../../core/workspace/refs';
import type { Place } from '../../../engine/ports/executor';
import type { Checkout, Git } from '../../../engine/ports/git';
import type { AgentAccess } from '../../../engine/ports/sessions';
import { replaceFile } from '../../../processes/replace-file';
import { removeTaskFolder, sandboxPlace } from '../../sandbox/sandbox';
import { farLayout } from '../paths';
import type { FarTask } from '../protocol';

export interface WorkerParts {
  readonly root: string;
  readonly dist: string;
  readonly local: Place;
  readonly git: Git;
  readonly environment: Environment;
}

/** The tasks that have a place on this machine. The engine describes each to every new worker. */
export class WorkerTasks {
  readonly #tasks = new Map<string, FarTask>();
  readonly #lanes = new Lanes();
  /** By task, so that a new place is not put aside with the old one. */
  readonly #making = new Lanes();

  constructor(private readonly parts: WorkerParts) {}

  /** Says whether the place that the engine means is here. */
  async enter(task: FarTask): Promise<boolean> {
    this.#tasks.set(task.id, task);
    return (await this.#read(task.id, 'instance')) === task.instance;
  }

  create(task: FarTask): Promise<void> {
    return this.#making.run(task.id, async () => {
      if (await this.enter(task)) return;
      const { own, shared } = farLayout(this.parts.root, task.id);
      await this.#putAside(task.id);
      await mkdir(shared, { recursive: true, mode: 0o700 });
      await replaceFile(join(own, 'instance'), task.instance, { flush: true });
    });
  }

  async places(): Promise<{ task: string; instance?: string }[]> {
    const ids = (await unlessMissing(readdir(join(this.parts.root, 'tasks')))) ?? [];
    return Promise.all(ids.map(async (task) => ({ task, instance: await this.#read(task, 'instance') })));
  }

  abandon(id: string, instance: string): Promise<void> {
    return this.#making.run(id, async () => {
      if ((await this.#read(id, 'instance')) === instance) await this.#putAside(id);
    });
  }

  async release(id: string): Promise<void> {
    const { own, worktrees, sandbox } = farLayout(this.parts.root, id);
    await this.#endSessions(id);
    const repos = this.#task(id).workspace.repos.filter(({ path }) => existsSync(join(path, '.git')));
    await Promise.all([worktrees, sandbox].map(removeTaskFolder));
    for (const { path } of repos) await this.forgetWorktrees(id, path, (folder) => folder.startsWith(`${worktrees}/`));
    await removeTaskFolder(own);
    this.#tasks.delete(id);
  }

  /** Takes worktrees off a repository's list, with their folders and their branches. */
  async forgetWorktrees(id: string, repo: string, isMeant: (folder: string) => boolean): Promise<void> {
    const git = this.git(id, repo);
    for (const { path, branch } of (await git.worktrees()).filter((each) => isMeant(each.path))) {
      await git.removeWorktree(path, { halfMade: true });
      if (branch !== undefined) await git.deleteRefs([BRANCHES + branch]);
    }
  }

  /** So that it is ended and deleted with the task's place. */
  noteSession(id: string, session: string): Promise<void> {
    return appendFile(join(farLayout(this.parts.root, id).own, 'sessions'), `${session}\n`);
  }

  place(id: string, outside = false): Place {
    const { root: home, dist, local, git, environment } = this.parts;
    const task = this.#task(id);
    if (outside || !task.sandbox) return local;
    const taskFiles = {
      readPrivate: () =>
        Promise.resolve({ environment: { ...environment, ...task.sent }, env: task.env, mcpServers: {} }),
      sharedFolder: () => Promise.resolve(farLayout(home, id).shared),
    };
    return sandboxPlace({ home, dist, local, git, taskFiles, lanes: this.#lanes }, task, task.sandbox);
  }

  git(id: string, repo: string, folder = repo): Checkout {
    const { git, environment } = this.parts;
    const { sandbox, env } = this.#task(id);
    return git.at(folder, environment, undefined, { id, repo, secrets: Object.values(env), sandbox: sandbox && {} });
  }

  /** For a folder that is not a repository yet. */
  plainGit(folder: string): Checkout {
    return this.parts.git.at(folder, this.parts.environment);
  }

  /** In a pod, a CLI has a folder of its own as it has in a sandbox, so that its transcripts are easily found. */
  async agentFolder(id: string, program: string): Promise<string> {
    const folder = join(farLayout(this.parts.root, id).agents, encodeURIComponent(program));
    const { sandbox } = this.place(id);
    if (sandbox) return sandbox.agentFolder(program);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  /** Does for that folder what a sandbox's launcher would. */
  async furnish(id: string, { links = [], logins = [] }: Partial<AgentAccess> = {}): Promise<void> {
    if (this.#task(id).sandbox) return;
    for (const { path, target } of links) if (!existsSync(path)) await symlink(target, path);
    for (const { original, copy } of logins) if (!existsSync(copy)) await unlessMissing(copyFile(original, copy));
  }

  #task(id: string): FarTask {
    const task = this.#tasks.get(id);
    if (!task) throw new DroverError('place_gone', 'its folder has gone');
    return task;
  }

  #read(id: string, name: string): Promise<string | undefined> {
    return unlessMissing(readFile(join(farLayout(this.parts.root, id).own, name), 'utf8'));
  }

  /** Ends what runs in a place that was given up. Its files are kept, since the engine has not had them. */
  async #putAside(id: string): Promise<void> {
    const { own, worktrees, sandbox } = farLayout(this.parts.root, id);
    await this.#endSessions(id);
    await unlessMissing(rename(worktrees, `${worktrees}.left-${Date.now()}`));
    await Promise.all([own, sandbox].map(removeTaskFolder));
  }

  async #endSessions(id: string): Promise<void> {
    const { sessions } = this.parts.local;
    const started = new Set((await this.#read(id, 'sessions'))?.split('\n').filter(Boolean));
    await Promise.all([...started].map((session) => sessions.end(session).then(() => sessions.forget(session))));
  }
}
