import type { DispatchingClient, Service } from '../api/api';
import { Scope } from '../base/scope';
import type { Task } from '../core/task/task';
import { buildParts, type Ports } from './parts';
import { sleep } from './state/alarm';

/** Long enough to commit a turn that ended while no engine ran, so that the first `drover list` is true. */
const CATCH_UP_MS = 1500;
/** VS Code allows 5 s for closing. Of those, this much is for work in hand, and this much for ending spare agents. */
const DRAIN_MS = 1500;
const LET_GO_MS = 2500;
/** A pod that is left holds its share of a cluster until the next engine starts, so a command waits longer for that. */
const PODS_MS = 15_000;
const SETTLE_LOOK_MS = 10;

export interface Engine extends Service {
  /** Queued tasks start only while there is one. */
  setDispatchers(clients: readonly DispatchingClient[]): void;
  /** Lets go of everything but the ports. Sessions at work carry on, for the next engine. */
  close(): Promise<void>;
}

/** Resolves once the engine has caught up with what the last one left. */
export async function startEngine(ports: Ports): Promise<Engine> {
  const scope = new Scope();
  const { signal } = scope;
  const parts = buildParts(ports, signal);
  const { tasks, ledger, background, spare, runs, dispatcher, placements } = parts;

  /** Waits until nothing is left to do but wait for the world outside. */
  async function settle(withinMs: number): Promise<void> {
    const untilMs = ports.clock.now() + withinMs;
    do await sleep(ports.clock, SETTLE_LOOK_MS, signal);
    while (!(runs.mayClose && background.mayClose) && ports.clock.now() < untilMs);
  }

  await parts.recover().catch((error: unknown) => {
    scope.end();
    throw error;
  });
  parts.watchDeadlines();
  parts.scratch.sweep();
  parts.closing.finishRestores();
  parts.mergeQueue.settleMoves(parts.inventory.tasks());
  reactToChanges(parts, signal);
  if (tasks.active().some(({ status }) => status.state !== 'queued')) await settle(CATCH_UP_MS);

  return {
    ...parts.feeds,
    handlers: parts.handlers,
    get lastSeq() {
      return ledger.lastSeq;
    },
    setDispatchers: (clients) => (dispatcher.clients = clients),
    async close() {
      dispatcher.clients = [];
      await settle(DRAIN_MS);
      ports.git.letGo();
      const limitMs = placements.hasIdlePods ? PODS_MS : LET_GO_MS;
      const drained = Promise.allSettled([runs.close(), spare.endFinished().then(() => placements.rested())]);
      await Promise.race([drained, sleep(ports.clock, limitMs, signal).catch(() => undefined)]);
      await ledger.save().catch(() => undefined);
      scope.end();
    },
  };
}

/** All that the engine does by itself after a change, in order. Each reads the stored state, so extra calls are harmless. */
function reactToChanges(parts: ReturnType<typeof buildParts>, signal: AbortSignal): void {
  const { tasks, notifier, background, inventory } = parts;

  const afterAnyChange: ((task: Task | undefined) => void)[] = [
    (task) => parts.live.update(task),
    () => parts.spare.lookForIdle(),
    () => void parts.scratch.dropEndedReviews(),
    (task) => parts.dispatcher.planAgain(task),
    (task) => (task ? [task] : tasks.active()).forEach(({ id }) => parts.runs.consider(id)),
    (task) => task && !task.scratch && afterChangeToWork(task),
    (task) => task ?? parts.pullRequests.updateAll(),
    () => parts.keepAwake.update(),
  ];

  function afterChangeToWork(task: Task): void {
    parts.candidates.update(task);
    parts.landings.landIfAutomatic(task);
    parts.mergeQueue.update(task);
    parts.pullRequests.update(tasks.get(task.id));
    parts.placements.update(tasks.get(task.id));
    parts.closing.cleanUpIfOver(task);
    parts.unlanded.refreshIfChanged(task);
    parts.rescans.followSessions(task);
  }

  notifier.listen((id) => {
    for (const react of afterAnyChange) {
      try {
        // Read for each, since the one before may have changed it.
        react(id === undefined ? undefined : tasks.find(id));
      } catch (error) {
        background.logFault(error);
      }
    }
  }, signal);

  // To a new engine, everything has just changed.
  notifier.changed(undefined);
  inventory.tasks().forEach(afterChangeToWork);
  for (const task of tasks.active()) if (!inventory.has(task.id)) parts.placements.update(task);
  for (const task of tasks.active()) parts.candidates.update(task);
}
