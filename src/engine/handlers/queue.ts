import type { SomeHandlers } from '../../api/api';
import { isServer } from '../../core/scheduling/dispatchers';
import { activeStates, isActive } from '../../core/task/task';
import type { Holds } from '../questions/holds';
import type { Dispatcher } from '../queue/dispatcher';
import type { Housekeeping } from '../queue/housekeeping';
import type { Control } from '../run/control';
import type { Commands } from '../sessions/commands';
import type { TaskSessions } from '../sessions/task-sessions';
import type { MachineSettings } from '../state/settings';
import type { State } from '../state/state';
import type { Repositories } from '../workspace/repositories';
import type { Views } from './views';

interface Parts extends Pick<State, 'tasks'> {
  readonly machine: MachineSettings;
  readonly holds: Holds;
  readonly repositories: Repositories;
  readonly sessions: TaskSessions;
  readonly commands: Commands;
  readonly control: Control;
  readonly dispatcher: Dispatcher;
  readonly housekeeping: Housekeeping;
  readonly views: Views;
}

/** The calls about the whole queue and its settings. */
export function queueHandlers({
  tasks,
  machine,
  holds,
  repositories,
  sessions,
  commands,
  control,
  dispatcher,
  housekeeping,
  views,
}: Parts) {
  return {
    queue: () => views.queue(),
    pauseQueue: ({ paused }) => dispatcher.pause(paused).then(() => views.queue()),
    releaseHolds: () => holds.release().then(() => views.queue()),
    stopServing() {
      const servers = dispatcher.clients.filter(({ view }) => isServer(view));
      for (const server of servers) server.askToStop();
      return servers.map(({ view }) => view);
    },

    async stopAll({ folders }) {
      const repos = await repositories.rootsOf(folders);
      const active = tasks.query({ states: activeStates, repos });
      const withScripts = sessions
        .live()
        .flatMap(({ kind, task }) => (kind === 'script' ? tasks.get(task) : []))
        .filter((task) => !isActive(task) && !task.placement?.outOfReach)
        .filter(({ workspace }) => workspace.repos.some(({ path }) => repos?.includes(path) ?? true));
      await Promise.all([
        ...active.map(({ id }) => control.cancel(id)),
        ...withScripts.map(({ id }) => commands.end(id, 'script')),
      ]);
      return views.tasks(active.map(({ id }) => tasks.get(id)));
    },

    settings: machine.current,
    configure({ settings }) {
      const before = machine.current();
      // Also when saving fails: on a full disk, a lower limit on logs is the cure.
      return machine.change(settings).finally(() => housekeeping.settingsChanged(before));
    },
  } satisfies SomeHandlers;
}
