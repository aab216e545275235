import { randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import type { Environment } from '../../base/environment';
import { DroverError, hasCode, messageOf } from '../../base/errors';
import { Scope, unlessAborted } from '../../base/scope';
import type { Placement } from '../../core/task/placement';
import type { RemoteListener } from '../../engine/ports/executor';
import type { Sessions } from '../../engine/ports/sessions';
import { Connection, type CallName, type CallOptions, type ParamsOf, type ResultOf } from './connection';
import { disk, type Disk } from './disk';
import { Link, pauseAfter, type Dialler } from './link';
import type { FarTask } from './protocol';
import type { PlaceRecord, RecordFile } from './record';
import type { Runtime } from './runtime';
import { unavailable, type Address, type Site } from './site';

/** What all tasks' places share. */
export interface Network {
  readonly runtime: Runtime;
  readonly siteOf: (settings: Address['settings']) => Site;
  /** By `Site.keyOf`. */
  readonly links: Map<string, Link>;
  readonly keepers: Pick<Sessions, 'adopt'>;
  readonly listener: RemoteListener;
  /** Ends the places on that connection's host that no task has any longer. */
  readonly sweep: (connection: Connection) => void;
  readonly signal: AbortSignal;
}

/** The task as it is now. */
export interface Occupant {
  readonly id: string;
  /** In which `ssh` and `kubectl` are run. */
  environment(): Environment;
  described(instance: string): FarTask;
  /** Takes in what has been fetched from its place. */
  takeIn(): Promise<void>;
}

export const placeGone = (how: string) => new DroverError('place_gone', how);

/** One task's hold on the far side: making a place, calling its worker through any cut, and noticing that it has gone. */
export class FarSide {
  /** The latest, even if it has closed. */
  connection: Connection | undefined;
  /** Ends when the present place goes. */
  #life: Scope;
  /** What each connection's worker has been told of the task. */
  readonly #told = new WeakMap<Connection, { description: string; isThere: Promise<boolean> }>();

  constructor(
    private readonly network: Network,
    private readonly task: Occupant,
    private readonly record: RecordFile,
  ) {
    this.#life = new Scope(network.signal);
  }

  /** The place in which processes can run, if there is one. */
  get place(): PlaceRecord | undefined {
    const { place } = this.record;
    return place?.made && !place.leaving ? place : undefined;
  }

  get signal(): AbortSignal {
    return this.#life.signal;
  }

  readonly disk = Object.fromEntries(
    Object.keys(disk).map((name) => [name, (params: never) => this.call(name as keyof Disk, params)]),
  ) as Disk;

  /** Every call but a few can safely be made twice, so one that was lost with its connection is made again. */
  async call<Name extends CallName>(
    name: Name,
    params: ParamsOf<Name>,
    options?: CallOptions,
  ): Promise<ResultOf<Name>> {
    const scope = new Scope(options?.signal, this.#life.signal);
    try {
      for (;;) {
        const connection = await this.connect(scope.signal);
        try {
          return await connection.call(name, params, { ...options, signal: scope.signal });
        } catch (error) {
          scope.signal.throwIfAborted();
          if (!connection.closed.aborted) throw error;
        }
      }
    } finally {
      scope.end();
    }
  }

  /** Waits for a connection whose worker has the place. */
  async connect(signal?: AbortSignal, place = this.place): Promise<Connection> {
    if (!place) throw placeGone('its place on the executor has gone');
    const { listener } = this.network;
    const { id } = this.task;
    const scope = new Scope(signal, this.#life.signal);
    try {
      for (;;) {
        const dialler = this.#dialler(place.address);
        const connection = await this.#link(place).reach(
          dialler,
          (trouble) => listener.reach(id, trouble),
          scope.signal,
        );
        const isThere = await unlessAborted(this.#enter(connection, place), scope.signal).catch((error: unknown) => {
          if (scope.signal.aborted || !connection.closed.aborted) throw error;
        });
        if (isThere === false) throw placeGone(`its folder on ${place.executor} has gone`);
        if (!isThere) continue;
        listener.reach(id, undefined);
        if (!place.address.pod) this.network.sweep(connection);
        return (this.connection = connection);
      }
    } catch (error) {
      if (hasCode(error, 'place_gone')) await this.lose(place, messageOf(error));
      throw error;
    } finally {
      scope.end();
    }
  }

  /** Makes a place. What an earlier try has begun is carried on, so that a pod keeps its turn in the cluster's queue. */
  async make({ executor, settings }: Placement, signal: AbortSignal): Promise<void> {
    const { record, task } = this;
    const begun = record.place;
    if (begun && (begun.leaving ?? JSON.stringify(begun.address.settings) !== JSON.stringify(settings)))
      await this.leave(signal);
    const site = this.network.siteOf(settings);
    try {
      const instance = randomBytes(5).toString('hex');
      const address = record.place?.address ?? (await site.address(settings, instance, task.environment()));
      const place = record.place ?? { instance, executor, address, sessions: [], mirrors: {} };
      await record.set({ place });
      await site.provide(address, task.id, task.environment(), signal);
      const connection = await unlessAborted(this.#link(place).tryOnce(this.#dialler(address)), signal);
      await record.set({ machine: connection.machine });
      await connection.call('create', task.described(place.instance), { signal });
      await record.amend(() => ({ made: true }));
    } catch (error) {
      signal.throwIfAborted();
      if (hasCode(error, 'place_gone')) await this.leave(signal);
      else if (!hasCode(error, 'out_of_reach', 'executor_unavailable')) throw error;
      const { code, message, data } = error as DroverError;
      const passing = code === 'out_of_reach' ? !data.lasting && site.mayPass(message) : data.passing !== false;
      const cure = settings.ssh && !passing ? ` See that "ssh ${settings.ssh} true" works with no prompt.` : '';
      const why = `${message.replace(/\.$/, '')}.${cure}`;
      throw unavailable(`${executor} cannot take a task${passing ? ' now' : ''}: ${why}`, passing);
    }
  }

  /** Removes a place that holds nothing that is needed. */
  async leave(signal: AbortSignal): Promise<void> {
    const { record, task, network } = this;
    const { place } = record;
    if (!place) return;
    await record.amend(() => ({ leaving: true }));
    const scope = new Scope(signal, this.#life.signal);
    try {
      await (place.address.pod ? this.#deletePod(place, scope.signal) : this.#clearFolders(place, scope.signal));
    } catch (error) {
      if (!hasCode(error, 'place_gone')) throw error;
    } finally {
      scope.end();
    }
    network.listener.reach(task.id, undefined);
    await this.#forget(place, 'it was no longer needed');
  }

  /** Ends the sessions of a place that has gone as lost, so that their task goes on elsewhere. */
  async lose(place: PlaceRecord, how: string): Promise<void> {
    const { listener } = this.network;
    const lost = () => (this.record.place?.instance === place.instance ? this.record.place : undefined);
    await this.task.takeIn();
    if (lost()?.sessions.length || lost()?.touched) {
      const text = `On ${place.executor}, ${how}. Whatever was done there since the task's last checkpoint may be lost.`;
      await listener.warn(this.task.id, { id: `lost-${place.instance}`, text });
    }
    // A fetch may have finished meanwhile.
    while (lost()?.fetched) await this.task.takeIn();
    if (!lost()) return;
    listener.reach(this.task.id, undefined);
    await this.#forget(place, how);
  }

  async #forget({ instance, address }: PlaceRecord, how: string): Promise<void> {
    const { record, network } = this;
    if (record.place?.instance !== instance) return;
    for (const id of record.place.sessions) network.keepers.adopt(id, { cause: 'lost', placeGone: how });
    const saved = record.set({ place: undefined });
    const life = this.#life;
    this.#life = new Scope(network.signal);
    life.end(placeGone(how));
    if (address.pod) {
      const key = network.siteOf(address.settings).keyOf(address);
      network.links.get(key)?.close();
      network.links.delete(key);
    }
    await saved;
  }

  async #deletePod({ address }: PlaceRecord, signal: AbortSignal): Promise<void> {
    const sinceMs = Date.now();
    for (let failures = 0; ; failures++) {
      try {
        await this.network.siteOf(address.settings).remove(address, this.task.environment(), signal);
        return;
      } catch (error) {
        signal.throwIfAborted();
        if (!hasCode(error, 'out_of_reach')) throw error;
        this.network.listener.reach(this.task.id, { sinceMs, reason: messageOf(error) });
        await delay(pauseAfter(failures), undefined, { signal }).catch(() => signal.throwIfAborted());
      }
    }
  }

  async #clearFolders(place: PlaceRecord, signal: AbortSignal): Promise<void> {
    for (let cleared = !place.made; !cleared;) {
      const connection = await this.connect(signal, place);
      cleared = await connection.call('release', { task: this.task.id }, { signal }).then(
        () => true,
        (error: unknown) => {
          if (connection.closed.aborted) return false;
          throw error;
        },
      );
    }
  }

  #enter(connection: Connection, { instance }: PlaceRecord): Promise<boolean> {
    const task = this.task.described(instance);
    const [description, told] = [JSON.stringify(task), this.#told.get(connection)];
    const isThere = told?.description === description ? told.isThere : connection.call('enter', task);
    this.#told.set(connection, { description, isThere });
    return isThere;
  }

  #link({ address }: PlaceRecord): Link {
    const { links, siteOf, signal } = this.network;
    const key = siteOf(address.settings).keyOf(address);
    const link = links.get(key) ?? new Link(signal);
    links.set(key, link);
    return link;
  }

  #dialler(address: Address): Dialler {
    const site = this.network.siteOf(address.settings);
    return {
      open: (signal) => Connection.open(site.route(address, this.task.environment()), this.network.runtime, signal),
      howGone: (signal) => site.howGone(address, this.task.environment(), signal),
    };
  }
}
