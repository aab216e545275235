import type { Service, SomeHandlers } from '../../api/api';
import { DroverError } from '../../base/errors';
import { refusal } from '../../core/task/lifecycle';
import { portsOf } from '../../core/workspace/workspace';
import type { Task } from '../../core/task/task';
import type { Places } from '../sessions/places';
import type { TaskSessions } from '../sessions/task-sessions';
import type { State } from '../state/state';
import type { Views } from './views';

type Handlers = Service['handlers'];

/** A call that needs nothing of the executor is over within this. */
const GRACE_MS = 2000;

/** The calls that may have to wait for a task's executor. */
const MAY_WAIT = [
  ...(['addSession', 'endSession', 'output', 'interrupt', 'allowHosts', 'forwardPorts', 'check'] as const),
  ...(['createPullRequest', 'addressPullRequest', 'markDone', 'discard', 'remove', 'restore'] as const),
  ...(['restoreCheckpoint', 'repairWorkspace'] as const),
] satisfies (keyof Handlers)[];

const isRemoved = ({ shelf }: Task) => shelf === 'removed';
const HAS_TAKEN_EFFECT: Partial<Record<keyof Handlers, (task: Task) => boolean>> = {
  remove: isRemoved,
  discard: isRemoved,
  markDone: ({ status }) => status.state === 'done',
};

interface Parts extends Pick<State, 'tasks' | 'ledger'> {
  readonly places: Places;
  readonly sessions: TaskSessions;
  readonly views: Views;
}

/** The calls about a task's place on an executor. */
export function executorHandlers({ tasks, ledger, places, views }: Omit<Parts, 'sessions'>) {
  return {
    async forwardPorts({ task: name }) {
      const task = tasks.get(name);
      if (!task.spec.executor)
        throw refusal('forward the ports of', task, 'It runs on this machine, so they are here already.');
      const { remote } = await places.of(task.id);
      if (remote?.instance === undefined)
        throw refusal(
          'forward the ports of',
          task,
          'Nothing of it is running there. Add a session or run a script first.',
        );
      return remote.forward(portsOf(task.workspace));
    },

    giveUpPlace: async ({ task, key }) =>
      views.task(
        await ledger.once(task, key, async (found) => {
          if (!found.placement?.outOfReach)
            throw refusal('give up the place of', found, 'Its executor is not out of reach.');
          // With a refusal it may go to another of its executors.
          await places.amend(found.id, { refusal: `You gave up its place on ${found.placement.executor}.` });
          await (await places.of(found.id)).remote?.giveUp();
          await ledger.commit(found.id, { key });
        }),
      ),
  } satisfies SomeHandlers;
}

/** The same handlers, of which none keeps its caller waiting for an executor that is out of reach. */
export function tellingOfOutOfReach(
  handlers: Handlers,
  { tasks, places, sessions, views }: Omit<Parts, 'ledger'>,
): Handlers {
  const telling = MAY_WAIT.map((name) => {
    const handle = async (params: { task?: string; session?: string }, signal: AbortSignal) => {
      const working = Promise.resolve(handlers[name](params as never, signal));
      const { task = sessions.find(params.session ?? '')?.task ?? '' } = params;
      const id = await Promise.resolve()
        .then(() => tasks.get(task).id)
        .catch(() => undefined);
      const why = id && (await places.unlessOutOfReach(id, working, GRACE_MS));
      if (!why) return working;
      // All that is left is to delete its folders there, which is done when the executor answers.
      if (HAS_TAKEN_EFFECT[name]?.(tasks.get(id))) return views.task(tasks.get(id));
      const advice = 'Try again when it answers, or give up the place: drover give-up';
      throw new DroverError('out_of_reach', `${why} ${advice} ${id}`, { task: id });
    };
    return [name, handle] as const;
  });
  return { ...handlers, ...Object.fromEntries(telling) };
}
