import { DroverError, hasCode, messageOf } from '../../base/errors';
import { scoped } from '../../base/scope';
import { MINUTE_MS } from '../../base/time';
import { isLanding } from '../../core/task/lifecycle';
import { outOfReachText, type OutOfReach, type Placement } from '../../core/task/placement';
import { withCaveat, type Task } from '../../core/task/task';
import type { Executor, Place, Remotes } from '../ports/executor';
import { sleep } from '../state/alarm';
import { Suspension } from '../state/run';
import type { State } from '../state/state';

/** A place that goes this often before one process can start in it is not going to do. */
const MAX_LOSSES = 5;
/** An executor that has no room is asked again after a quarter of the time that it has had none, within these limits. */
const ASK_AGAIN_MS = { least: 10_000, most: 3 * MINUTE_MS };

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'notifier' | 'background'> {
  readonly executor: Executor;
  readonly remotes: Pick<Remotes, 'listen'>;
  /** Runs the setup of a workspace again, if its place is not the one that it was run in. */
  readonly setUpAgain: (task: string, signal: AbortSignal) => Promise<void>;
}

interface Use {
  /** The work is the setup itself. */
  readonly isSetup?: boolean;
  readonly also?: Parameters<Place['push']>[1];
}

/** Where each task's processes run, and how that stands if it is on an executor. */
export class Places {
  /** By task: how many processes are being started. */
  readonly #inUse = new Map<string, number>();
  /** The tasks whose sessions on an executor this engine has yet to hear from. */
  readonly catchingUp = new Set<string>();

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {
    parts.remotes.listen({
      reach: (id, trouble) => this.#recordReach(id, trouble),
      warn: async (task, { id, text, caveat }) => {
        const found = parts.tasks.find(task);
        const notes = [{ kind: 'warning', text, id }] as const;
        if (found) await parts.ledger.commit(task, { task: caveat ? withCaveat(found, text) : undefined, notes });
      },
    });
  }

  /** The place as it is, for following sessions and fetching files. Nothing is made or sent. */
  of(task: string): Promise<Place> {
    return this.parts.executor.open(this.parts.tasks.get(task), this.signal);
  }

  /** For starting a process: `work` gets a place that is up to date, and is run again in a new one if that goes. */
  async use<Result>(id: string, signal: AbortSignal, work: (place: Place) => Promise<Result>, use: Use = {}) {
    this.#inUse.set(id, (this.#inUse.get(id) ?? 0) + 1);
    try {
      for (let losses = 1; ; losses++) {
        try {
          return await work(await this.#ready(id, signal, use));
        } catch (error) {
          if (!hasCode(error, 'place_gone')) throw error;
          if (losses === MAX_LOSSES)
            throw new DroverError('place_gone', `It lost its place ${losses} times in a row: ${messageOf(error)}.`);
        }
      }
    } finally {
      const left = (this.#inUse.get(id) ?? 1) - 1;
      if (left > 0) this.#inUse.set(id, left);
      else this.#inUse.delete(id);
      if (this.parts.tasks.find(id)?.placement) this.parts.notifier.changed(id);
    }
  }

  isInUse(id: string): boolean {
    return this.#inUse.has(id);
  }

  /** Stops waiting for `work` once the task's executor is out of reach, and then gives why. The work goes on. */
  async unlessOutOfReach(id: string, work: Promise<unknown>, graceMs = 0): Promise<string | undefined> {
    const { clock, tasks, notifier, background } = this.parts;
    if (!tasks.find(id)?.placement) return work.then(() => undefined);
    const outOfReach = async (signal: AbortSignal) => {
      if (graceMs > 0) await sleep(clock, graceMs, signal);
      for (;;) {
        const { executor = '', outOfReach: trouble } = tasks.find(id)?.placement ?? {};
        if (trouble) return outOfReachText(executor, trouble);
        await notifier.next(id, signal);
      }
    };
    const why = await scoped(this.signal, ({ signal }) =>
      Promise.race([work.then(() => undefined), outOfReach(signal)]),
    );
    if (why !== undefined) background.run(work);
    return why;
  }

  amend(id: string, change: Partial<Placement>): Promise<Task> {
    const { placement } = this.parts.tasks.get(id);
    return this.parts.ledger.commit(id, { task: placement && { placement: { ...placement, ...change } } });
  }

  async #ready(id: string, signal: AbortSignal, { isSetup, also }: Use): Promise<Place> {
    const place = await this.of(id);
    if (place.remote) await this.#open(id, place.remote, signal);
    await place.push(signal, also);
    if (place.remote && !isSetup) await this.parts.setUpAgain(id, signal);
    return place;
  }

  /** An executor with no room sends a running task back to the queue. Landing has no queue to go back to, so it waits. */
  async #open(id: string, remote: NonNullable<Place['remote']>, signal: AbortSignal): Promise<void> {
    const { clock, tasks, ledger } = this.parts;
    for (;;) {
      const refusal = await remote.open(signal).catch((error: unknown) => {
        if (error instanceof DroverError && error.code === 'executor_unavailable') return error;
        throw error;
      });
      const { spec, status, placement, scratch } = tasks.get(id);
      const { refusedAtMs = clock.now() } = placement ?? {};
      if (placement?.refusal !== refusal?.message) {
        if (refusal?.data.passing) ledger.note(id, { kind: 'warning', text: refusal.message });
        await this.amend(id, { refusal: refusal?.message, refusedAtMs: refusal ? refusedAtMs : undefined });
      }
      if (!refusal) return;
      if (!refusal.data.passing || !(scratch ?? status.state === 'running')) throw refusal;
      const pauseMs = Math.min(ASK_AGAIN_MS.most, Math.max(ASK_AGAIN_MS.least, (clock.now() - refusedAtMs) / 4));
      const goesElsewhere = placement?.refusedAtMs === undefined && (spec.executor?.length ?? 0) > 1;
      const notBefore = { atMs: Math.round(clock.now() + (goesElsewhere ? 0 : pauseMs)), reason: 'backoff' } as const;
      if (!scratch && !isLanding(status)) throw new Suspension({ state: 'queued', notBefore });
      await sleep(clock, pauseMs, signal);
    }
  }

  #recordReach(id: string, trouble: OutOfReach | undefined): void {
    const { tasks, ledger, background } = this.parts;
    const placement = this.signal.aborted ? undefined : tasks.find(id)?.placement;
    if (!placement || placement.outOfReach?.reason === trouble?.reason) return;
    const { executor, outOfReach: before } = placement;
    const outOfReach = trouble && { ...trouble, sinceMs: before?.sinceMs ?? trouble.sinceMs };
    if (!outOfReach) ledger.note(id, { kind: 'state', text: `No longer waiting for ${executor}` });
    else if (!before) ledger.note(id, { kind: 'warning', text: outOfReachText(executor, outOfReach) });
    background.run(this.amend(id, { outOfReach }));
  }
}
