import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../base/environment';
import { hasCode, messageOf } from '../../base/errors';
import { Lanes } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import { scoped, unlessAborted } from '../../base/scope';
import { mapTexts } from '../../base/text';
import { sentVariables, type Placement } from '../../core/task/placement';
import type { SandboxSpec } from '../../core/task/spec';
import { folderOf, taskReposOf, type Workspace } from '../../core/workspace/workspace';
import type { McpCall, Place, Program, Remote } from '../../engine/ports/executor';
import type { Git } from '../../engine/ports/git';
import type { Sessions } from '../../engine/ports/sessions';
import { copyFiles, disk } from './disk';
import { FarSide, placeGone, type Network } from './far-side';
import { remoteFiles } from './files';
import { Mirror, mirrorRef } from './mirror';
import { farLayout, translation, type LocalFolders } from './paths';
import { forwardPort } from './ports';
import type { FarTask } from './protocol';
import { Puller } from './puller';
import type { RecordFile } from './record';
import { RemoteSessions } from './sessions';

export interface PlaceParts extends Network {
  readonly git: Git;
  readonly keepers: Sessions;
  readonly hostLanes: Lanes;
  readonly logger: Logger;
}

/** What a place needs to know of its task. It changes as the task goes on. */
export interface TaskFacts {
  readonly placement: Placement;
  readonly workspace: Workspace;
  readonly sandbox?: SandboxSpec;
  readonly environment: Environment;
  readonly env: Environment;
}

/** One task's place on an SSH host or in a pod. Making it, mirroring its files and removing it go one at a time. */
export class TaskPlace implements Remote {
  readonly place: Place;
  readonly #far: FarSide;
  readonly #puller: Puller;
  readonly #lane = new Lanes();
  readonly #forwards = new WeakMap<AbortSignal, Map<number, Promise<number>>>();

  constructor(
    private readonly parts: PlaceParts,
    private readonly id: string,
    private readonly record: RecordFile,
    private readonly folders: LocalFolders,
    public facts: TaskFacts,
  ) {
    const occupant = {
      id,
      environment: () => this.facts.environment,
      described: (instance: string) => this.#described(instance),
      takeIn: () => this.#puller.takeIn(),
    };
    this.#far = new FarSide(parts, occupant, record);
    this.#puller = new Puller({
      ...{ task: id, far: this.#far, record, keepers: parts.keepers },
      mirrors: () => this.#mirrors(),
      layout: () => this.#layout,
      warn: (warning, text) => parts.listener.warn(id, { id: warning, text }),
    });
    this.place = this.#asPlace();
  }

  get instance(): string | undefined {
    return this.#far.place?.instance;
  }

  readonly there = (text: string): string => this.#paths.there(text);
  readonly here = (text: string): string => this.#paths.here(text);

  open(signal: AbortSignal): Promise<void> {
    return this.#inTurn(signal, async (stop) => {
      if (!this.#far.place) await this.#far.make(this.facts.placement, stop);
      await this.#far.connect(stop);
    });
  }

  async forward(ports: readonly number[]): Promise<{ port: number; local: number }[]> {
    await this.#far.connect();
    const open = this.#forwards.get(this.#far.signal) ?? new Map<number, Promise<number>>();
    this.#forwards.set(this.#far.signal, open);
    for (const port of ports) if (!open.has(port)) open.set(port, forwardPort(this.#far, port));
    return Promise.all(ports.map(async (port) => ({ port, local: (await open.get(port)) ?? port })));
  }

  rest(isIdle: () => boolean): Promise<void> {
    return this.#inTurn(undefined, async (stop) => {
      if (!this.record.place?.address.pod || !isIdle()) return;
      await this.#puller.pull();
      if (isIdle()) await this.#far.leave(stop);
    });
  }

  async answers(): Promise<void> {
    if (!this.record.place) this.parts.listener.reach(this.id, undefined);
    await this.#far.connect().catch((error: unknown) => {
      if (!hasCode(error, 'place_gone')) throw error;
    });
  }

  async giveUp(): Promise<void> {
    if (this.record.place) await this.#far.lose(this.record.place, 'its place was given up');
  }

  /** For a task whose worktrees have gone. */
  release(signal?: AbortSignal): Promise<void> {
    const { git } = this.parts;
    return this.#inTurn(signal, async (stop) => {
      await this.#far.leave(stop);
      const repos = this.facts.workspace.repos.map(({ path }) => git.at(path, this.facts.environment));
      // A repository that has gone has no refs to delete.
      await Promise.allSettled(repos.map((repo) => repo.deleteRefs([mirrorRef(this.id)])));
      await this.record.remove();
    });
  }

  get #layout() {
    return farLayout(this.record.machine?.root ?? '/', this.id);
  }

  get #paths() {
    return translation(this.record.machine?.root ?? '/', this.id, this.facts.workspace, this.folders);
  }

  get #settings() {
    return this.record.place?.address.settings ?? this.facts.placement.settings;
  }

  #described(instance: string): FarTask {
    const { workspace, sandbox, environment, env } = this.facts;
    const { kubernetes, sandbox: hasBubblewrap } = this.#settings;
    const inventory = this.#worktrees().map(({ row: { repo, worktree, branch, start } }) => ({
      ...{ repo: this.there(repo), worktree: this.there(worktree), branch, start },
      ...({ status: 'ready', kind: 'made' } as const),
    }));
    const repos = workspace.repos.map((repo) => ({ ...repo, path: this.there(repo.path) }));
    return {
      ...{ id: this.id, instance, workspace: { repos, inventory, port: workspace.port }, env },
      sandbox: kubernetes && !hasBubblewrap ? undefined : sandbox,
      sent: sentVariables({ ...environment, ...env }, this.#settings, env),
    };
  }

  /** A worktree that is being removed is still there for its teardown. */
  #worktrees() {
    return taskReposOf(this.facts.workspace).flatMap(({ repo, row }) => {
      const worktree = row.status === 'removed' ? row.worktree : folderOf(row);
      return worktree !== undefined && existsSync(worktree) ? [{ repo, row: { ...row, worktree } }] : [];
    });
  }

  #mirrors(): [worktree: string, Mirror][] {
    const { git, hostLanes: lanes, listener } = this.parts;
    const { id: task, record, there } = this;
    const { environment, env } = this.facts;
    const warn = (id: string, text: string) => listener.warn(task, { id, text, caveat: true });
    const common = { task, record, there, lanes, warn, far: this.#far, parcels: this.#layout.parcels };
    return this.#worktrees().map(({ repo, row }) => {
      const onBehalf = { id: task, repo: repo.path, secrets: Object.values(env), sandbox: {} };
      const at = (folder: string) => git.at(folder, environment, this.parts.signal, onBehalf);
      return [row.worktree, new Mirror({ ...common, repo, row, checkout: at(repo.path), git: at(row.worktree) })];
    });
  }

  async #push(also?: { worktree: string; tree: string }): Promise<void> {
    await this.#puller.takeIn();
    const { place } = this.#far;
    if (!place) throw placeGone('its place on the executor has gone');
    const isNew = Object.keys(place.mirrors).length === 0;
    if (isNew && place.address.pod) await this.#copyOut(join(this.record.folder, 'agents'), this.#layout.agents);
    try {
      for (const [worktree, mirror] of this.#mirrors())
        await mirror.push(worktree === also?.worktree ? also.tree : undefined);
    } catch (error) {
      if (hasCode(error, 'place_gone')) await this.#far.lose(place, messageOf(error));
      throw error;
    }
    await this.#copyOut(this.folders.shared, this.#layout.shared);
  }

  async #copyOut(from: string, to: string): Promise<void> {
    await copyFiles({ disk, folder: from }, { disk: this.#far.disk, folder: to }, await disk.list({ folder: from }));
  }

  /** For a program with no session. What it writes comes home with the next `pull`. */
  async #touching<Result>(run: () => Promise<Result>): Promise<Result> {
    const touch = () => this.record.amend(() => ({ touched: true }));
    await touch();
    return run().finally(touch);
  }

  #exec(program: Program, outside: boolean, signal?: AbortSignal) {
    const { cwd, env } = program;
    const translated = { ...program, cwd: cwd && this.there(cwd), env: mapTexts(env, this.there) };
    return this.#touching(() => this.#far.call('exec', { task: this.id, outside, program: translated }, { signal }));
  }

  #callMcpTool(call: McpCall, signal: AbortSignal) {
    return this.#touching(async () => {
      const connection = await this.#far.connect(signal);
      const params = { task: this.id, call: { ...call, cwd: this.there(call.cwd) } };
      return connection.call('callMcpTool', params, { signal }).catch((error: unknown) => {
        if (signal.aborted || !connection.closed.aborted) throw error;
        return { ok: false, output: 'The link to its executor broke during the call. It was not made again.' };
      });
    });
  }

  /** Aborting only stops the waiting, unless the job heeds the signal that it is given. */
  #inTurn(signal: AbortSignal | undefined, job: (stop: AbortSignal) => Promise<void>): Promise<void> {
    return scoped(this.parts.signal, (scope) => {
      signal?.addEventListener('abort', () => scope.end(signal.reason), { signal: scope.signal });
      signal?.throwIfAborted();
      const turn = this.#lane.run('', () => (scope.signal.throwIfAborted(), job(scope.signal)));
      return unlessAborted(turn, scope.signal);
    });
  }

  #asPlace(): Place {
    const { id: task, record, there, parts } = this;
    const far = this.#far;
    const sessions = new RemoteSessions({
      ...{ task, far, record, there, keepers: parts.keepers, logger: parts.logger },
      folder: () => this.#layout.sessions,
      pull: (ended) => this.#inTurn(undefined, () => this.#puller.pull(ended)),
    });
    const isConfined = () => !!(this.#settings.kubernetes ?? this.facts.sandbox);

    const view = (outside: boolean): Place => ({
      get platform() {
        return record.machine?.platform ?? 'linux';
      },
      get user() {
        return { home: () => record.machine?.home ?? '/', isRoot: record.machine?.isRoot ?? false };
      },
      get sandbox() {
        return !outside && isConfined() ? sandbox : undefined;
      },
      remote: this,
      sessions,
      files: remoteFiles(far, { task, outside }, there),
      now: () => Date.now() + (far.connection?.aheadMs ?? 0),
      exec: (program, signal) => this.#exec(program, outside, signal),
      callMcpTool: (call, signal) => this.#callMcpTool(call, signal),
      environment: (submitted) => ({
        ...far.connection?.environment,
        ...mapTexts(sentVariables(submitted, this.#settings, this.facts.env), there),
      }),
      push: (signal, also) => this.#inTurn(signal, () => this.#push(also)),
      pull: (signal) => this.#inTurn(signal, () => this.#puller.pull()),
    });

    const ifConnected = () => (far.place && far.connection?.closed.aborted === false ? far.connection : undefined);
    const sandbox: Place['sandbox'] = {
      outside: view(true),
      agentFolder: (program) => far.call('agentFolder', { task, program }),
      news: async () =>
        (await ifConnected()
          ?.call('sandboxNews', { task })
          .catch(() => undefined)) ?? { blocked: [], warnings: [] },
      async allow(hosts) {
        if (far.place) await far.call('allowHosts', { task, hosts });
      },
    };
    return view(false);
  }
}
