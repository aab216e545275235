import { existsSync } from 'node:fs';
import { appendFile, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import type { Environment } from '../../base/environment';
import { DroverError, hasCode } from '../../base/errors';
import type { Lanes } from '../../base/lanes';
import { isWithin } from '../../base/paths';
import { MINUTE_MS } from '../../base/time';
import type { SandboxSpec } from '../../core/task/spec';
import type { Task } from '../../core/task/task';
import { recoveryRef } from '../../core/workspace/refs';
import { folderOf, portsOf, taskReposOf } from '../../core/workspace/workspace';
import type { Output, Place, Program, Sandbox } from '../../engine/ports/executor';
import type { Git } from '../../engine/ports/git';
import type { AgentAccess } from '../../engine/ports/sessions';
import type { TaskFiles } from '../../engine/ports/store';
import { findBubblewrap } from '../../processes/bubblewrap';
import { readable, realPathOf, type Mount } from '../../processes/mounts';
import type { Command } from '../../processes/run-program';
import { ACCOUNTS, accountsWith, pathRefusals, proxyVariablesIn, usersFiles, usersHome, variablesFrom } from './access';
import { replaceFile } from '../../processes/replace-file';
import { confinedFiles, type ConfinedFiles } from './confined-files';
import { confined } from './launch';
import { PrivateGit } from './private-git';
import { registriesOf } from './registries';

/** Short, since a socket's whole path has to fit in about a hundred bytes. */
const TEMPORARY = '/sandbox/tmp';
const PACKING_LIMIT_MS = 10 * MINUTE_MS;
/** Codex runs its commands in a login shell. Debian's resets PATH, and the user's own profile is not there to mend it. */
const PROFILE = { '.profile': 'export PATH="${DROVER_PATH:-$PATH}"\n' };

export interface SandboxParts {
  readonly home: string;
  /** Holds sandbox.cjs. */
  readonly dist: string;
  readonly local: Place;
  readonly git: Git;
  readonly taskFiles: Pick<TaskFiles, 'readPrivate' | 'sharedFolder'>;
  readonly lanes: Lanes;
}

export type SandboxedTask = Pick<Task, 'id' | 'workspace'>;

/** Puts a command in the sandbox. Of its variables it keeps the ordinary ones, the task's own and those `named`. */
type Confine = (command: Command, named?: readonly string[]) => Command;

/**
 * One task's sandbox. Its folder has `own`, where each folder is mounted for the task to write, and beside that
 * Drover's files about it, which the task never sees.
 */
export class TaskSandbox implements Sandbox {
  readonly outside: Place;
  readonly files: ConfinedFiles;
  readonly #own: string;
  readonly #worktrees: readonly { readonly repo: string; readonly path: string }[];

  constructor(
    private readonly parts: SandboxParts,
    private readonly task: SandboxedTask,
    private readonly spec: SandboxSpec,
    private readonly folder: string,
  ) {
    this.outside = parts.local;
    this.#own = join(folder, 'own');
    // A worktree that is being removed is still there for its teardown.
    this.#worktrees = taskReposOf(task.workspace).flatMap(({ repo, row }) => {
      const path = row.status === 'removed' ? row.worktree : folderOf(row);
      return path !== undefined && existsSync(path) ? [{ repo: repo.path, path }] : [];
    });
    this.files = confinedFiles((path) =>
      isWithin(this.#own, path) && path !== this.#own
        ? join(this.#own, relative(this.#own, path).split('/')[0] ?? '')
        : this.#worktrees.find((worktree) => isWithin(worktree.path, path))?.path,
    );
  }

  async agentFolder(program: string): Promise<string> {
    return this.#ownFolder(`agent-${encodeURIComponent(program)}`);
  }

  async news(): ReturnType<Sandbox['news']> {
    const lines = async (name: string) => [
      ...new Set((await readFile(join(this.folder, name), 'utf8').catch(() => '')).split('\n').filter(Boolean)),
    ];
    const [blocked, warnings] = await Promise.all([lines('blocked'), lines('warnings')]);
    if (warnings.length > 0) await rm(join(this.folder, 'warnings'), { force: true });
    return { blocked, warnings };
  }

  async allow(hosts: readonly string[]): Promise<void> {
    if (existsSync(this.folder)) await appendFile(join(this.folder, 'allowed'), `${hosts.join('\n')}\n`);
  }

  async exec(program: Program, signal?: AbortSignal): Promise<Output> {
    return this.outside.exec({ ...program, ...(await this.confiner(program.access))(program) }, signal);
  }

  /** Makes each worktree's private git agree with it. With `starting`, a process is about to need them all. */
  sync(starting: boolean): Promise<void> {
    return this.parts.lanes.run(this.task.id, async () => {
      for (const worktree of this.#worktrees) {
        const own = await this.#privateGit(worktree);
        if (!own.exists && !starting) continue;
        if (starting) await own.prepare();
        await own.sync().catch((error: unknown) => {
          // A worktree that has lost its repository must still be removable, and whoever reads it next says what is wrong.
          if (starting || !hasCode(error, 'workspace_reuse_unsafe', 'repository_moved')) throw error;
        });
      }
    });
  }

  /** `read` is for files of Drover's own that a session needs. */
  async confiner(agent?: AgentAccess, read: readonly string[] = []): Promise<Confine> {
    const { home: droverHome, dist, taskFiles } = this.parts;
    const { task, spec, folder } = this;
    const { environment, env } = await this.#variables();
    const bubblewrap = findBubblewrap(environment);
    const sandboxed = { workspace: task.workspace, sandbox: spec };
    const [refusal] = pathRefusals(sandboxed, droverHome, environment);
    if (refusal !== undefined) throw new DroverError('invalid_path', refusal);

    const checkouts = task.workspace.repos.map(({ path }) => path);
    const [home, temporary, shared, registries, workspace] = await Promise.all([
      this.#ownFolder('home'),
      this.#ownFolder('tmp'),
      taskFiles.sharedFolder(task.id),
      registriesOf(checkouts, usersHome(environment), { ...environment, ...env }),
      Promise.all(this.#worktrees.map((worktree) => this.#mountsOf(worktree))),
    ]);
    const own: Mount[] = [
      ...workspace.flat(),
      ...[home, ...(agent?.folder ? [agent.folder] : [])].map((path) => ({ kind: 'write', path }) as const),
      { kind: 'moved', path: TEMPORARY, source: temporary },
      { kind: 'cover', path: realPathOf(ACCOUNTS) ?? ACCOUNTS, source: await this.#accounts(home, environment) },
      ...readable([shared, join(droverHome, 'hooks'), join(droverHome, 'runtime')]),
      ...read.map((path) => ({ kind: 'read', path }) as const),
    ];
    const usersOf = (PATH = environment.PATH ?? '') =>
      usersFiles(sandboxed, { drover: droverHome, tasks: home }, { ...environment, ...env, PATH }, agent?.read ?? []);
    await this.#giveSettings(home, { ...PROFILE, ...registries.files }, usersOf().links);

    return (command, named = []) => {
      const { mounts, links } = usersOf(command.env.PATH);
      const kept = variablesFrom(command.env, [
        ...Object.keys(env),
        ...spec.env,
        ...(agent?.variables ?? []),
        ...named,
      ]);
      const confinement = {
        bubblewrap,
        mounts: [...mounts, ...own],
        links: [...links, ...(agent?.links ?? [])],
        logins: agent?.logins ?? [],
        network: [...spec.network, ...registries.hosts, ...(agent?.hosts ?? [])],
        upstream: proxyVariablesIn({ ...environment, ...command.env }),
        unreported: agent?.needlessHosts ?? [],
        allowedFile: join(folder, 'allowed'),
        blockedFile: join(folder, 'blocked'),
        ownPorts: portsOf(task.workspace),
      };
      const variables = { ...registries.env, ...kept, HOME: home, TMPDIR: TEMPORARY, DROVER_PATH: kept.PATH ?? '' };
      return confined(dist, confinement, { ...command, cwd: command.cwd ?? home, env: variables });
    };
  }

  async #accounts(home: string, environment: Environment): Promise<string> {
    const path = join(this.folder, 'passwd');
    if (existsSync(path)) return path;
    // Another of the task's processes may be starting.
    await replaceFile(path, await accountsWith(home, environment));
    return path;
  }

  /** A settings file that the task may read in full is linked instead. */
  async #giveSettings(home: string, files: Readonly<Record<string, string>>, links: readonly { path: string }[]) {
    for (const [name, text] of Object.entries(files)) {
      const path = join(home, name);
      if (links.some((link) => isWithin(link.path, path)) || (await this.files.exists(path))) continue;
      await this.files.makeFolder(dirname(path));
      await this.files.write(path, text);
    }
  }

  async #mountsOf(worktree: { repo: string; path: string }): Promise<Mount[]> {
    const name = gitNameOf(worktree);
    const [gitDir, pointer] = [join(this.#own, name), join(this.folder, `${name}.pointer`)];
    if (!existsSync(gitDir)) return [];
    const borrowed = await (await this.#gitAt(worktree)).markSandboxed();
    if (!existsSync(pointer)) await writeFile(pointer, `gitdir: ${gitDir}\n`);
    return [
      { kind: 'write', path: worktree.path },
      { kind: 'cover', path: join(worktree.path, '.git'), source: pointer },
      { kind: 'write', path: gitDir },
      ...readable(borrowed),
    ];
  }

  async #privateGit(worktree: { repo: string; path: string }): Promise<PrivateGit> {
    const git = await this.#gitAt(worktree);
    const name = gitNameOf(worktree);
    await mkdir(this.#own, { recursive: true, mode: 0o700 });
    return new PrivateGit({
      git,
      folder: join(this.#own, name),
      record: join(this.folder, `${name}.agreed`),
      runInside: async (script, stdin) => {
        const env = { PATH: (await this.#variables()).environment.PATH ?? '/usr/bin:/bin' };
        const shell = { command: '/bin/sh', args: ['-c', script] };
        return this.exec({ ...shell, cwd: worktree.path, env, stdin, timeoutMs: PACKING_LIMIT_MS });
      },
      keep: async (commit) => {
        await git.setRef(recoveryRef(this.task.id, commit), commit);
        return recoveryRef(this.task.id, commit);
      },
      warn: (text) => appendFile(join(this.folder, 'warnings'), `${text}\n`),
    });
  }

  async #gitAt({ repo, path }: { repo: string; path: string }) {
    const { environment, env } = await this.#variables();
    const task = { id: this.task.id, repo, secrets: Object.values(env), sandbox: {} };
    return this.parts.git.at(path, environment, undefined, task);
  }

  async #variables() {
    const { environment = {}, env = {} } = (await this.parts.taskFiles.readPrivate(this.task.id)) ?? {};
    return { environment, env };
  }

  async #ownFolder(name: string): Promise<string> {
    await mkdir(join(this.#own, name), { recursive: true, mode: 0o700 });
    return join(this.#own, name);
  }
}

/** A task's worktrees lie side by side, so their names differ. */
const gitNameOf = ({ path }: { path: string }): string => `git-${basename(path)}`;
