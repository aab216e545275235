import { setTimeout } from 'node:timers/promises';
import type { Service } from '../api/api';
import type { Logger } from '../base/logger';
import { Scope } from '../base/scope';
import { Judge } from './advice/judge';
import { adviceHandlers } from './handlers/advice';
import { feeds } from './handlers/feeds';
import { listingHandlers } from './handlers/listing';
import { startOverview } from './handlers/overview';
import { respawnHandlers } from './handlers/respawn';
import { startReview } from './handlers/review';
import { sessionHandlers } from './handlers/sessions';
import { steeringHandlers } from './handlers/steering';
import { submittingHandlers } from './handlers/submitting';
import { Views } from './handlers/views';
import type { Agents } from './ports/agents';
import type { Git } from './ports/git';
import type { CallMcpTool } from './ports/mcp';
import type { Sessions } from './ports/sessions';
import type { Store, TaskFiles } from './ports/store';
import type { System } from './ports/system';
import { watchDeadlines } from './questions/deadlines';
import { Questions } from './questions/questions';
import { Dispatcher } from './queue/dispatcher';
import { keepHouse } from './queue/housekeeping';
import { Control } from './run/control';
import { Runs } from './run/runs';
import { Commands } from './sessions/commands';
import { LiveAgents } from './sessions/live-agents';
import { recover } from './sessions/recovery';
import { SpareAgents } from './sessions/spare-agents';
import { agentLauncher } from './sessions/start-agent';
import { Environments } from './state/environments';
import { Holds } from './state/holds';
import { Ledger } from './state/ledger';
import { MachineSettings } from './state/settings';
import { repoFinder } from './workspace/repos-of';
import { createWorkspaces } from './workspace/workspaces';

/** Long enough to commit a turn that ended while no engine ran, so that the first `drover list` is true. */
const CATCH_UP_MS = 1500;
/** VS Code allows 5 s for closing. Of those, this much is for work in hand, and this much for ending spare agents. */
const DRAIN_MS = 1500;
const LET_GO_MS = 2500;
const SETTLE_LOOK_MS = 10;

export interface Ports {
  readonly home: string;
  readonly store: Store;
  readonly files: TaskFiles;
  readonly sessions: Sessions;
  readonly agents: Agents;
  readonly git: Git;
  readonly callMcpTool: CallMcpTool;
  readonly system: System;
  readonly logger: Logger;
}

export interface Engine extends Service {
  setDispatching(on: boolean): void;
  /** Lets go of everything but the ports. Sessions at work carry on, for the next engine. */
  close(): Promise<void>;
}

/** Builds the engine's parts, each from those before it, and resolves once they have caught up. */
export async function startEngine(ports: Ports): Promise<Engine> {
  const scope = new Scope();
  const { signal } = scope;
  const environments = new Environments(ports.files);
  const ledger = new Ledger(ports.store, ports.files, environments.mask, ports.logger, signal);
  const machine = new MachineSettings(ledger);
  const settings = machine.current;
  const records = {
    ...ports,
    ledger,
    environments,
    settings,
    questions: new Questions(ledger, settings),
    holds: new Holds(ledger, settings),
  };

  const commands = new Commands(records, signal);
  const live = new LiveAgents(records, signal);
  const spare = new SpareAgents({ ...records, live }, signal);
  const processes = { ...records, commands, live, spare };
  const working = {
    ...processes,
    launchAgent: agentLauncher(processes),
    workspaces: createWorkspaces(processes, signal),
  };

  const dispatcher = new Dispatcher(records, signal);
  const runs = new Runs({ ...working, judge: new Judge(records), isDispatching: () => dispatcher.dispatching }, signal);
  const views = new Views({ ...records, dispatcher });
  const control = new Control({ ...working, runs, views });
  const parts = { ...working, runs, views, control, reposOf: repoFinder(working.workspaces) };

  async function settle(withinMs: number): Promise<void> {
    const untilMs = Date.now() + withinMs;
    do await setTimeout(SETTLE_LOOK_MS);
    while (!(runs.settled && ledger.settled) && Date.now() < untilMs);
  }

  await recover(parts).catch((error: unknown) => {
    scope.end();
    throw error;
  });
  runs.start();
  watchDeadlines(parts, signal);
  keepHouse(parts, signal);
  const handlers: Service['handlers'] = {
    ...submittingHandlers(parts),
    ...steeringHandlers(parts),
    ...listingHandlers(parts),
    ...sessionHandlers(parts),
    ...respawnHandlers(parts),
    ...adviceHandlers(parts),
    ...startReview(parts, signal),
    ...startOverview(parts, signal),
    queue: () => views.queue(),
    pauseQueue: ({ paused }) => dispatcher.pause(paused).then(() => views.queue()),
    releaseHolds: () => parts.holds.release().then(() => views.queue()),
    settings,
    configure: ({ settings }) => machine.change(settings),
  };
  if (ledger.active().some(({ status }) => status.state !== 'queued')) await settle(CATCH_UP_MS);

  return {
    ...feeds(parts, signal),
    handlers,
    get lastSeq() {
      return ledger.lastSeq;
    },
    setDispatching: (on) => (dispatcher.dispatching = on),
    async close() {
      dispatcher.dispatching = false;
      await settle(DRAIN_MS);
      const drained = Promise.allSettled([runs.close(), spare.endFinished()]);
      await Promise.race([drained, setTimeout(LET_GO_MS, undefined, { signal }).catch(() => undefined)]);
      await ledger.save().catch(() => undefined);
      scope.end();
    },
  };
}
