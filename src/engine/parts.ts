import type { Service } from '../api/api';
import { Listeners } from '../base/listeners';
import type { Logger } from '../base/logger';
import type { ToolCall, ToolResult } from '../core/opinions/tools';
import type { DroverEvent } from '../core/task/events';
import { Judge } from './advice/judge';
import { sendAlerts } from './alerts/alerts';
import { adviceHandlers } from './handlers/advice';
import { blockedHostHandlers } from './handlers/blocked-hosts';
import { conversationHandlers } from './handlers/conversation';
import { doctorHandlers } from './handlers/doctor';
import { executorHandlers, tellingOfOutOfReach } from './handlers/executors';
import { feeds } from './handlers/feeds';
import { refusingOnFullDisk } from './handlers/full-disk';
import { listingHandlers } from './handlers/listing';
import { opinionHandlers } from './handlers/opinions';
import { questionHandlers } from './handlers/questions';
import { queueHandlers } from './handlers/queue';
import { buildReport } from './handlers/report';
import { respawnHandlers } from './handlers/respawn';
import { reviewHandlers } from './handlers/review';
import { sessionHandlers } from './handlers/sessions';
import { steeringHandlers } from './handlers/steering';
import { submittingHandlers } from './handlers/submitting';
import { Tools } from './handlers/tools';
import { noticingUser } from './handlers/user-actions';
import { Views } from './handlers/views';
import { workspaceHandlers } from './handlers/workspaces';
import { MergeQueue } from './landing/merge-queue';
import { LandingRequests } from './landing/requests';
import type { Agents } from './ports/agents';
import type { Executor, Place, Remotes, Sandboxes } from './ports/executor';
import type { Forge } from './ports/forge';
import type { Git } from './ports/git';
import type { SetupCache } from './ports/setup-cache';
import type { Store, TaskFiles } from './ports/store';
import type { Clock, System } from './ports/system';
import { Preflights } from './preflight/preflight';
import { Access } from './pull-requests/access';
import { Finishing } from './pull-requests/finishing';
import { Merges } from './pull-requests/merges';
import { Publisher } from './pull-requests/publisher';
import { PullRequests } from './pull-requests/pull-requests';
import { Rounds } from './pull-requests/rounds';
import { Watcher } from './pull-requests/watcher';
import { Absence } from './questions/absence';
import { watchDeadlines } from './questions/deadlines';
import { Grants } from './questions/grants';
import { Holds } from './questions/holds';
import { Questions } from './questions/questions';
import { Delegation } from './queue/delegation';
import { Dispatcher } from './queue/dispatcher';
import { Housekeeping } from './queue/housekeeping';
import { Intake } from './queue/intake';
import { Issues } from './queue/issues';
import { Placements } from './queue/placements';
import { KeepAwake } from './queue/keep-awake';
import { JobMemory } from './respawn/memory';
import { Moments } from './respawn/moment';
import { OwnFiles } from './respawn/own-files';
import { Respawn } from './respawn/respawn';
import { Candidates } from './review/candidates';
import { Closing } from './review/closing';
import { Comments } from './review/comments';
import { Diffs } from './review/diffs';
import { Rescans } from './review/rescans';
import { UnlandedWork } from './review/unlanded-work';
import { Attempts } from './run/attempt';
import { Committing } from './run/committing';
import { Control } from './run/control';
import { Preparation } from './run/prepare';
import { ReviewerSession } from './run/reviewer-session';
import { Reviews } from './run/reviews';
import { Runs } from './run/runs';
import { Steps } from './run/steps';
import { WorkElsewhere } from './run/work-elsewhere';
import { WrapUp } from './run/wrap-up';
import { Commands } from './sessions/commands';
import { LiveAgents } from './sessions/live-agents';
import { Places } from './sessions/places';
import { recoverSessions } from './sessions/recovery';
import { SpareAgents } from './sessions/spare-agents';
import { AgentStarter } from './sessions/start-agent';
import { TaskSessions } from './sessions/task-sessions';
import { Background } from './state/background';
import { Environments } from './state/environments';
import { Ledger } from './state/ledger';
import { Notifier } from './state/notifier';
import { MachineSettings } from './state/settings';
import { Tasks } from './state/tasks';
import { Values } from './state/values';
import { Conversations } from './turn/conversations';
import { Delivery } from './turn/delivery';
import { TurnLoop } from './turn/follow-turn';
import { AccountTrouble } from './turn/hold-account';
import { Turns } from './turn/turns';
import { UnclearSessions } from './turn/unclear-sessions';
import { BaseChecks } from './workspace/base-checks';
import { Builder } from './workspace/builder';
import { Checkpoints } from './workspace/checkpoints';
import { Checks } from './workspace/checks';
import { Inventory } from './workspace/inventory';
import { gitForTasks } from './workspace/own-work';
import { Relocation } from './workspace/relocation';
import { Removal } from './workspace/removal';
import { Repair } from './workspace/repair';
import { Repositories } from './workspace/repositories';
import { Scratch } from './workspace/scratch';
import { Setup } from './workspace/setup';
import { Upstreams } from './workspace/upstream';
import { Workspaces } from './workspace/workspaces';

export interface Ports {
  /** Where state lives. */
  readonly home: string;
  readonly clock: Clock;
  readonly store: Store;
  readonly taskFiles: TaskFiles;
  readonly setupCache: SetupCache;
  /** Where tasks run. */
  readonly executor: Executor;
  readonly sandboxes: Sandboxes;
  readonly remotes: Remotes;
  /** This machine, which has the user's checkouts and the tasks' worktrees. */
  readonly local: Place;
  readonly agents: Agents;
  readonly git: Git;
  readonly forge: Forge;
  readonly system: System;
  readonly logger: Logger;
}

/** Builds the engine's parts, folder by folder, each from those before it. A line shows all that its part can reach. */
// prettier-ignore
export function buildParts(ports: Ports, signal: AbortSignal) {
  const { home, clock, store, taskFiles, setupCache, agents, git, forge, system, logger } = ports;
  const { executor, sandboxes, remotes, local } = ports;
  const { files: localFiles, platform } = local;

  const background = new Background(logger, signal);
  const notifier = new Notifier(clock, background.logFault);
  store.onNotice(() => notifier.changed(undefined));
  const events = new Listeners<DroverEvent>(background.logFault);
  const tasks = new Tasks(store);
  const values = new Values(store);
  const environments = new Environments(taskFiles, forge.tokenVariables);
  const ledger = new Ledger({ clock, store, taskFiles, tasks, environments, notifier, events, logger }, signal);
  const machine = new MachineSettings(values, ledger);
  const settings = machine.current;

  const grants = new Grants({ store, tasks, values, ledger });
  const absence = new Absence({ store, tasks, values, ledger });
  const questions = new Questions({ clock, store, tasks, ledger, settings, grants, absence });
  const holds = new Holds({ clock, values, ledger, settings, questions });

  const setUpAgain = (task: string, stop: AbortSignal): Promise<void> => setup.again(task, stop);
  const places = new Places({ clock, tasks, ledger, notifier, background, executor, remotes, setUpAgain }, signal);
  const sessions = new TaskSessions({ clock, store, tasks, ledger, background, environments, settings, places });
  const commands = new Commands({ tasks, background, environments, places, sessions }, signal);
  const saveEdits = (task: string): Promise<void> => workspaces.saveEdits(task);
  const callTool = (task: string, call: ToolCall): Promise<ToolResult> => tools.call({ kind: 'task', task }, call);
  const live = new LiveAgents(
    { clock, agents, tasks, values, ledger, notifier, background, environments, settings, questions, holds, sessions,
      saveEdits, callTool }, signal);
  const spare = new SpareAgents(
    { clock, tasks, ledger, notifier, background, settings, holds, sessions, live }, signal);
  const starter = new AgentStarter({ agents, tasks, taskFiles, environments, settings, places, sessions, live, spare });

  const gitFor = gitForTasks(git, tasks, environments, places);
  const inventory = new Inventory({ tasks, values, ledger, environments });
  const setup = new Setup({ clock, setupCache, localFiles, tasks, ledger, environments, commands, places, gitFor });
  const repositories = new Repositories({ git, localFiles, platform, tasks, inventory });
  const upstreams = new Upstreams({ ledger, settings });
  const builder = new Builder({ home, localFiles, tasks, ledger, settings, questions, inventory, setup, upstreams });
  const checkpoints = new Checkpoints({ localFiles, tasks, values, ledger, places, sessions, gitFor }, signal);
  const removal = new Removal({ executor, localFiles, tasks, ledger, setup }, signal);
  const repair = new Repair({ localFiles, tasks, ledger, inventory, builder });
  const relocation = new Relocation({ git, localFiles, tasks, values, ledger, inventory });
  const workspaces = new Workspaces(
    { localFiles, tasks, ledger, background, gitFor, inventory, builder, checkpoints, removal, repair }, signal);
  const checks = new Checks({ clock, ledger, questions, commands, checkpoints, workspaces });
  const scratch = new Scratch(
    { tasks, ledger, background, taskFiles, sessions, live, gitFor, inventory, workspaces }, signal);
  const baseChecks = new BaseChecks({ clock, tasks, values, ledger, environments, commands, workspaces, scratch });

  const adviser = { agents, settings, logger };
  const judge = new Judge({ clock, agents, settings, logger });

  const conversations = new Conversations({ clock, taskFiles, questions, sessions, starter, gitFor, workspaces });
  const unclear = new UnclearSessions({ clock, notifier, environments, settings, questions, live, judge });
  const delivery = new Delivery({ clock, notifier, sessions, live, unclear });
  const accounts = new AccountTrouble({ questions, holds, live, workspaces });
  const loop = new TurnLoop(
    { clock, agents, tasks, settings, questions, places, live, conversations, delivery, unclear, accounts });
  const turns = new Turns({ values, questions, live, workspaces, loop });

  const moments = new Moments({ clock, agents, settings, live });
  const memory = new JobMemory({ taskFiles, questions, gitFor });
  const ownFiles = new OwnFiles({ agents, localFiles, values, taskFiles, settings, places, gitFor, workspaces });
  const respawn = new Respawn(
    { clock, ledger, notifier, taskFiles, questions, live, workspaces, checks, turns, moments, memory, ownFiles });

  const preparation = new Preparation(
    { clock, tasks, ledger, taskFiles, environments, holds, places, live, workspaces, adviser });
  const steps = new Steps(
    { clock, agents, taskFiles, environments, settings, places, commands, workspaces, turns, respawn });
  const committing = new Committing({ values, questions, workspaces });
  const elsewhere = new WorkElsewhere({ tasks, taskFiles, background, gitFor, inventory });
  const reviewer = new ReviewerSession({ clock, tasks, notifier, questions, sessions, live, starter, workspaces });
  const reviews = new Reviews({ clock, tasks, values, environments, gitFor, workspaces, scratch, session: reviewer });
  const attempts = new Attempts(
    { live, workspaces, checks, baseChecks, turns, respawn, preparation, steps, committing, elsewhere, reviews });
  const wrapUp = new WrapUp({ tasks, ledger, questions, sessions, live, workspaces });
  const isDispatching = (): boolean => dispatcher.dispatching;
  const runs = new Runs(
    { clock, tasks, ledger, notifier, background, logger, environments, questions, places, live, attempts, wrapUp,
      isDispatching }, signal);
  const control = new Control({ tasks, ledger, notifier, environments, questions, places, workspaces, runs }, signal);

  const dispatcher = new Dispatcher(
    { clock, tasks, values, ledger, notifier, background, settings, holds, runs }, signal);
  const issues = new Issues({ git, forge, tasks, settings }, signal);
  const intake = new Intake(
    { clock, agents, git, sandboxes, localFiles, platform, tasks, ledger, taskFiles, settings, repositories,
      dispatcher, forge, issues });
  const delegation = new Delegation({ clock, tasks, ledger, taskFiles, environments });
  const placements = new Placements({ tasks, background, places, sessions, control });
  const keepAwake = new KeepAwake({ clock, system, tasks, settings, questions, dispatcher }, signal);
  const housekeeping = new Housekeeping(
    { clock, tasks, ledger, background, settings, sessions, localKeepers: local.sessions }, signal);

  const preflights = new Preflights({
    home, notifier, settings, system, scratch, queue: () => views.queue(),
    planning: { tasks, environments, settings, repositories, intake },
    workspaceTrials: { clock, tasks, taskFiles, sessions, gitFor, workspaces, baseChecks },
    agentTrials: { clock, agents, tasks, values, ledger, notifier, environments, settings, grants, questions, places,
      sessions, live, starter, workspaces },
    executorTrials: { clock, settings, remotes, agents },
  }, signal);

  const diffs = new Diffs({ tasks, gitFor, checkpoints, workspaces });
  const comments = new Comments({ clock, tasks, values, ledger, gitFor, workspaces, control, diffs });
  const closing = new Closing({ tasks, ledger, background, environments, sessions, commands, inventory, workspaces, control });
  const candidates = new Candidates({ tasks, ledger, background, closing });
  const unlanded = new UnlandedWork(
    { clock, tasks, values, ledger, background, logger, gitFor, inventory, workspaces }, signal);
  const rescans = new Rescans({ clock, tasks, background, logger, sessions, inventory, workspaces, unlanded }, signal);

  const landings = new LandingRequests(
    { clock, tasks, ledger, notifier, background, settings, sessions, inventory, workspaces, control, closing });
  const landing =
    { clock, tasks, ledger, background, environments, gitFor, setup, checkpoints, workspaces, checks, scratch, wrapUp };
  const mergeQueue = new MergeQueue({ tasks, ledger, background, control, closing, landing }, signal);

  const access = new Access({ clock, forge, values, ledger, environments, gitFor });
  const watcher = new Watcher(
    { clock, forge, tasks, values, ledger, notifier, background, settings, access, isDispatching }, signal);
  const merges = new Merges({ forge, tasks, ledger, sessions, setup, workspaces, wrapUp, control, access });
  const publisher = new Publisher({ forge, tasks, ledger, environments, access, merges });
  const rounds = new Rounds(
    { clock, tasks, values, ledger, environments, settings, questions, workspaces, access, watcher, merges });
  const finishing = new Finishing({ tasks, ledger, settings, workspaces, control, access });
  const pullRequests = new PullRequests(
    { clock, tasks, values, ledger, background, environments, settings, workspaces, watcher, merges, publisher, rounds,
      finishing, isDispatching }, signal);

  const views = new Views(
    { clock, tasks, values, ledger, settings, questions, holds, sessions, dispatcher, storeNotices: store.notices });
  const tools = new Tools(
    { tasks, ledger, environments, settings, localFiles, inventory, repositories, questions, control, intake, delegation,
      diffs, comments, rescans, views });
  const alerting =
    { clock, system, tasks, values, ledger, notifier, events, background, settings, logger, questions, absence, views };
  sendAlerts(alerting, signal);
  const handlers: Service['handlers'] = {
    ...submittingHandlers({ tasks, ledger, taskFiles, environments, repositories, intake, issues, preflights, views }),
    ...listingHandlers({ tasks, ledger, taskFiles, repositories, rescans, views }),
    ...conversationHandlers({ clock, tasks, ledger, notifier, taskFiles, environments, questions, sessions }, signal),
    ...steeringHandlers({ clock, tasks, ledger, questions, live, commands, control, views }),
    ...questionHandlers({ tasks, ledger, questions, grants, repositories }),
    ...executorHandlers({ tasks, ledger, places, views }),
    ...blockedHostHandlers({ ledger, places, control, views }),
    ...sessionHandlers({ tasks, sessions, commands, starter, workspaces }),
    ...respawnHandlers({ ledger, questions, live, moments, runs, views }),
    ...queueHandlers({ tasks, machine, holds, repositories, sessions, commands, control, dispatcher, housekeeping, views }),
    ...reviewHandlers({ tasks, ledger, gitFor, diffs, comments, closing, rescans, landings, pullRequests, views }),
    ...opinionHandlers({ tasks, ledger, environments, settings, agents, control, candidates, rescans, tools, views }),
    ...workspaceHandlers({ git, sandboxes, ledger, environments, repositories, relocation, workspaces, closing, views }),
    ...adviceHandlers({ agents, localFiles, settings, logger }),
    ...doctorHandlers({ home, clock, agents, git, sandboxes, remotes, setupCache, system, settings }),
    takeNotices: ({ audience }) => store.takeNotices(audience),
    report: (scope) => buildReport(
      { clock, tasks, values, taskFiles, questions, sessions, repositories, rescans, views }, scope),
  };

  return {
    tasks, ledger, notifier, background, live, spare, inventory, scratch, runs, dispatcher, keepAwake,
    placements, candidates, closing, unlanded, rescans, landings, mergeQueue, pullRequests,
    handlers: noticingUser(
      refusingOnFullDisk(tellingOfOutOfReach(handlers, { tasks, places, sessions, views }), store),
      () => background.run(absence.end())),
    feeds: feeds({ clock, store, tasks, ledger, notifier, events, background, sessions, spare, views }, signal),
    recover: () => recoverSessions({ clock, tasks, ledger, notifier, background, places, sessions, commands, live }),
    watchDeadlines: () => watchDeadlines(
      { clock, tasks, events, background, questions, failTask: (id, failure) => runs.fail(id, failure) }, signal),
  };
}
