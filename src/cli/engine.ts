import type { Api } from '../api/api';
import { messageOf } from '../base/errors';
import { unlessAborted } from '../base/scope';
import type { DispatcherInfo } from '../core/scheduling/dispatchers';
import type { TaskView } from '../core/task/view';
import { connect, type Connection } from '../host/connect';
import { droverHome, fileLogger } from '../host/home';
import { interrupt, unlessInterrupted } from './exit';
import { tell } from './output';

export const QUEUE_IS_PAUSED = 'The queue is paused. Run `drover resume`.';

/** A listing should not hang on a repository that is slow, or on a mount that has gone. */
const REFRESH_WAIT_MS = 5000;

/** What this process does just before it takes on the engine. */
export const hosting = { before: () => Promise.resolve() };

const told = new Set<string>();

/** Passes on what the engine has to say, such as that it restored its database, once each. */
export function tellNotices(notices: readonly string[]): void {
  for (const notice of notices) {
    if (!told.has(notice)) tell(notice);
    told.add(notice);
  }
}

/** Damage can be found by the command's own reads. An older engine has no such call, which must not fail the command. */
const tellOfDamage = (api: Api) => api.takeNotices({ audience: 'command' }).then(tellNotices, () => undefined);

/** Runs `work` on the engine, which this process hosts for that long if no other does. A `dispatcher` starts tasks. */
export async function withApi<Result>(
  work: (api: Api) => Promise<Result>,
  dispatcher?: Omit<DispatcherInfo, 'pid'>,
): Promise<Result> {
  const home = droverHome(process.env);
  let onTrouble: (error: unknown) => void = () => undefined;
  const trouble = new Promise<never>((_resolve, reject) => (onTrouble = reject));
  const options = { home, dist: __dirname, logger: fileLogger(home), environment: process.env, onTrouble };
  const role = { dispatch: dispatcher !== undefined, dispatcher, onStop: interrupt, beforeHosting: hosting.before };
  const connection = await unlessInterrupted(connect({ ...options, ...role }));
  const { api } = connection;
  const suspension = standAsideWhenSuspended(connection);
  try {
    const working = api.queue().then(({ notices }) => (tellNotices(notices), work(api)));
    return await unlessInterrupted(Promise.race([working.finally(() => tellOfDamage(api)), trouble]));
  } finally {
    await connection.close();
    suspension.dispose();
  }
}

/** For a command whose own call does not look at every task in review, where work may have been edited or merged by hand. */
export async function refreshReview(api: Api): Promise<void> {
  if ((await api.list({ states: ['review'], limit: 1, rescan: false })).length === 0) return;
  await unlessAborted(api.refreshReview(), AbortSignal.timeout(REFRESH_WAIT_MS)).catch((error: unknown) =>
    tell(`Conflicts and merges made by hand may not be shown yet. ${messageOf(error)}`),
  );
}

/** Says so if a task has work ahead of it that nothing is going to start. */
export async function tellIfStalled(api: Api, tasks: readonly TaskView[]): Promise<void> {
  const queued = tasks.some(({ state }) => state === 'queued');
  const running = tasks.some(({ state, publishing }) => state === 'running' || publishing?.underWay);
  const watched = tasks.some((task) => task.publishing?.waitsFor ?? task.pullRequests?.some((pr) => pr.watched));
  if (!queued && !running && !watched) return;
  const { dispatching, paused } = await api.queue();
  const work = queued ? 'starting queued tasks' : running ? 'moving tasks on' : 'watching pull requests';
  if (!dispatching) tell(`Nothing is ${work}. Open the editor or run \`drover serve\`.`);
  if (paused && queued) tell(QUEUE_IS_PAUSED);
}

const connections = new Set<Connection>();

async function suspend(): Promise<void> {
  let resume: () => void = () => undefined;
  const resumed = new Promise<void>((resolve) => (resume = resolve));
  await Promise.allSettled([...connections].map((connection) => connection.standAside(resumed)));
  // This returns when the shell continues the process.
  process.kill(process.pid, 'SIGSTOP');
  resume();
}

const onSuspend = () => void suspend();

/** A host that stopped at Ctrl+Z would hold up every window, so it hands the engine over first. */
function standAsideWhenSuspended(connection: Connection): { dispose(): void } {
  if (connections.size === 0) process.on('SIGTSTP', onSuspend);
  connections.add(connection);
  return {
    dispose() {
      connections.delete(connection);
      if (connections.size === 0) process.off('SIGTSTP', onSuspend);
    },
  };
}
