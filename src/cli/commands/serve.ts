import { setTimeout } from 'node:timers/promises';
import { Option, type Command } from 'commander';
import type { Api } from '../../api/api';
import { messageOf } from '../../base/errors';
import { scoped } from '../../base/scope';
import { HOUR_MS } from '../../base/time';
import { dispatchersText } from '../../core/scheduling/dispatchers';
import { activeStates } from '../../core/task/task';
import type { QueueView, TaskView } from '../../core/task/view';
import {
  backgroundModes,
  moveOffEditor,
  serveInBackground,
  serverFor,
  spawnServer,
  stopServing,
  type BackgroundMode,
} from '../../host/background';
import { droverHome, fileLogger } from '../../host/home';
import { newerInstallations, startsAsClaimed, thisInstallation, type Installation } from '../../host/installations';
import { jsonOption, type JsonOption } from '../arguments';
import { QUEUE_IS_PAUSED, withApi } from '../engine';
import { interrupted } from '../exit';
import { follow, isUnderWay, type Followed } from '../follow';
import { print, printJson, tell } from '../output';

/** A window that is only reloading is back within this. */
const RELOAD_MS = 8000;
const LOOK_FOR_UPDATES_MS = 3000;

interface ServeOptions extends JsonOption {
  readonly untilEmpty?: boolean;
  readonly detach?: boolean;
  readonly stop?: boolean;
  readonly inBackground?: BackgroundMode;
}

/** A session that the user drives ends when they say so, and needs no dispatcher meanwhile. */
const isEmpty = (tasks: readonly TaskView[], { paused }: QueueView): boolean =>
  !tasks.some(
    (task) => isUnderWay(task) && !(task.interactive && task.session) && !(paused && task.state === 'queued'),
  );

function keepMoving(api: Api, isOver: Followed['isOver'], options: JsonOption = {}): Promise<unknown> {
  // One in review may still have its pull request to open.
  const read = () => api.list({ states: [...activeStates, 'review'], rescan: false });
  return follow(api, () => Promise.resolve({ read, isOver }), options);
}

async function serveHere({ untilEmpty = false, json }: ServeOptions): Promise<void> {
  if (!untilEmpty) tell('Keeping the queue moving. Ctrl+C stops this, and leaves agents running.');
  const isOver: Followed['isOver'] = (tasks, queue) => untilEmpty && isEmpty(tasks, queue);
  try {
    await withApi((api) => keepMoving(api, isOver, { json }), { kind: 'serve', untilEmpty });
  } catch (error) {
    if (untilEmpty || !interrupted.aborted) throw error;
  }
}

/** Resolves with a newer version once there is one that starts. */
async function untilUpdated(home: string, signal: AbortSignal): Promise<Installation> {
  for (let waitMs = LOOK_FOR_UPDATES_MS; ;) {
    await setTimeout(waitMs, undefined, { signal });
    const newer = await newerInstallations(home, __dirname);
    for (const installation of newer) if (await startsAsClaimed(installation)) return installation;
    waitMs = newer.length > 0 ? Math.min(2 * waitMs, HOUR_MS) : LOOK_FOR_UPDATES_MS;
  }
}

async function serveUnseen(mode: BackgroundMode): Promise<void> {
  const home = droverHome(process.env);
  if (await moveOffEditor({ home, installation: thisInstallation(__dirname), environment: process.env, mode })) return;
  const logger = fileLogger(home);
  const isNeedless = ({ dispatchers }: QueueView) =>
    (serverFor(mode, dispatchers)?.pid ?? process.pid) !== process.pid ||
    (mode === 'afterClose' && dispatchers?.some(({ kind }) => kind === 'window') === true);
  const isOver: Followed['isOver'] = (tasks, queue) =>
    isNeedless(queue) || (mode !== 'always' && isEmpty(tasks, queue));
  const untilOverOrUpdated = (api: Api) =>
    scoped(interrupted, ({ signal }) =>
      Promise.race([keepMoving(api, isOver).then(() => undefined), untilUpdated(home, signal)]),
    );

  if (mode === 'afterClose') await setTimeout(RELOAD_MS);
  try {
    const newer = await withApi(untilOverOrUpdated, { kind: 'background', untilEmpty: mode !== 'always' });
    if (!newer) return;
    // Only now that this engine has closed, since a newer version may not be able to talk to it.
    logger.info(`Handing the queue over to Drover ${newer.version}.`);
    spawnServer({ home, installation: newer, environment: process.env, mode });
  } catch (error) {
    if (!interrupted.aborted) logger.error(`Stopped keeping the queue moving: ${messageOf(error)}`);
    throw error;
  }
}

const detach = ({ untilEmpty, json }: ServeOptions) =>
  withApi(async (api) => {
    const start = {
      home: droverHome(process.env),
      installation: thisInstallation(__dirname),
      environment: process.env,
    };
    const outcome = await serveInBackground(api, { ...start, mode: untilEmpty ? 'untilEmpty' : 'always' });
    const queue = await api.queue();
    if (json) printJson(queue);
    else print(outcome, queue.dispatching ? ' `drover serve --stop` ends that.' : '');
    if (queue.paused) tell(QUEUE_IS_PAUSED);
  });

const stop = ({ json }: ServeOptions) =>
  withApi(async (api) => {
    const outcome = await stopServing(api);
    const queue = await api.queue();
    if (json) printJson(queue);
    else print(`${outcome} ${dispatchersText(queue)}`);
  });

function serve(options: ServeOptions): Promise<void> {
  if (options.inBackground) return serveUnseen(options.inBackground);
  return options.stop ? stop(options) : options.detach ? detach(options) : serveHere(options);
}

export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('keep the queue moving with no editor open')
    .option('--detach', 'do so in the background, so that this terminal can be closed')
    .addOption(new Option('--stop', 'end every `drover serve`').conflicts(['detach', 'untilEmpty']))
    .option('--until-empty', 'exit when no task is running, waiting or able to start')
    .addOption(new Option('--in-background <mode>').choices(backgroundModes).hideHelp())
    .addOption(jsonOption('print an event a line, as JSON'))
    .action(serve);
}
