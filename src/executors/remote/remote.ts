import { randomBytes } from 'node:crypto';
import { mkdir, readdir, readFile, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../base/environment';
import { DroverError, unlessMissing } from '../../base/errors';
import { Lanes } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import { Scope } from '../../base/scope';
import type { Task } from '../../core/task/task';
import type { Executor, RemoteListener, Remotes } from '../../engine/ports/executor';
import type { Git } from '../../engine/ports/git';
import type { Sessions } from '../../engine/ports/sessions';
import type { TaskFiles } from '../../engine/ports/store';
import { replaceFile } from '../../processes/replace-file';
import { kubernetesSite } from '../kubernetes/kubernetes';
import { sshSite } from '../ssh/ssh';
import type { Connection } from './connection';
import { RecordFile, type PlaceRecord } from './record';
import { Runtime } from './runtime';
import { TaskPlace, type PlaceParts, type TaskFacts } from './task-place';

/** A trial that has failed must not wait for ever to clear up. A pod that it leaves is swept. */
const CLEAR_UP_MS = 15_000;

export interface RemoteParts {
  readonly home: string;
  readonly dist: string;
  readonly git: Git;
  readonly keepers: Sessions;
  readonly taskFiles: Pick<TaskFiles, 'readPrivate' | 'sharedFolder'>;
  readonly listener: RemoteListener;
  readonly logger: Logger;
}

export type RemoteExecutor = Executor & Pick<Remotes, 'trial'> & { close(): void };

/** Runs tasks on SSH hosts and in pods. */
export async function openRemoteExecutor({ home, dist, taskFiles, ...given }: RemoteParts): Promise<RemoteExecutor> {
  const root = join(home, 'remote');
  const scope = new Scope();
  const owner = await ownerIn(root);
  await mkdir(join(home, 'worktrees'), { recursive: true });
  const worktrees = await realpath(join(home, 'worktrees'));
  const inUse = async () => (await placesIn(root)).flatMap(({ address }) => address.pod?.name ?? []);
  const [ssh, kubernetes] = [sshSite(owner), kubernetesSite({ owner, inUse, signal: scope.signal })];
  const swept = new WeakSet<Connection>();
  const parts: PlaceParts = {
    ...given,
    runtime: new Runtime(dist),
    siteOf: (settings) => (settings.kubernetes ? kubernetes : ssh),
    links: new Map(),
    hostLanes: new Lanes(),
    sweep(connection) {
      // One that is cut short is made again on the next connection.
      if (!swept.has(connection)) sweepHost(connection, root).catch(() => undefined);
      swept.add(connection);
    },
    signal: scope.signal,
  };
  const places = new Map<string, Promise<TaskPlace>>();
  const lanes = new Lanes();

  async function newPlace(id: string, facts: TaskFacts, shared: string, own = parts): Promise<TaskPlace> {
    const record = await RecordFile.open(join(root, id));
    return new TaskPlace(own, id, record, { worktrees: join(worktrees, id), shared }, facts);
  }

  /** In turn, so that an earlier call cannot put back what the task was. */
  const placeOf = ({ id, spec, placement, workspace }: Task): Promise<TaskPlace> =>
    lanes.run(id, async () => {
      if (!placement) throw new DroverError('wrong_state', `"${spec.title}" has not started on an executor yet.`);
      const { environment = process.env as Environment, env = {} } = (await taskFiles.readPrivate(id)) ?? {};
      const facts = { placement, workspace, sandbox: spec.sandbox, environment, env };
      const found = places.get(id) ?? newPlace(id, facts, await taskFiles.sharedFolder(id));
      places.set(id, found);
      return Object.assign(await found, { facts });
    });

  return {
    open: async (task) => (await placeOf(task)).place,

    async release(task) {
      await (await placeOf(task)).release();
      places.delete(task.id);
    },

    async trial(placement, environment, signal, use) {
      const id = `trial-${randomBytes(4).toString('hex')}`;
      const facts = { placement, environment, env: {}, workspace: { repos: [], inventory: [] } };
      const listener = { reach: () => undefined, warn: () => Promise.resolve() };
      const trial = await newPlace(id, facts, join(root, id, 'shared'), { ...parts, listener });
      try {
        await trial.open(signal);
        return await use(trial.place);
      } finally {
        await trial.release(AbortSignal.timeout(CLEAR_UP_MS)).catch(() => trial.giveUp());
      }
    },

    close: () => scope.end(),
  };
}

/** Tells this home's pods and folders from those of anyone else on the same cluster or account. */
async function ownerIn(root: string): Promise<string> {
  const path = join(root, 'owner');
  const known = await unlessMissing(readFile(path, 'utf8'));
  if (known) return known;
  const owner = randomBytes(8).toString('hex');
  await mkdir(root, { recursive: true, mode: 0o700 });
  await replaceFile(path, owner, { flush: true });
  return owner;
}

async function sweepHost(connection: Connection, root: string): Promise<void> {
  const there = await connection.call('places', {});
  // Read second, since a place is on record before it is made.
  const used = (await placesIn(root)).map(({ instance }) => instance);
  for (const { task, instance } of there)
    if (instance && !used.includes(instance)) await connection.call('abandon', { task, instance });
}

async function placesIn(root: string): Promise<PlaceRecord[]> {
  const folders = (await readdir(root, { withFileTypes: true })).filter((entry) => entry.isDirectory());
  const records = await Promise.all(folders.map(({ name }) => RecordFile.open(join(root, name))));
  return records.flatMap(({ place }) => place ?? []);
}
