// The commands that take several tasks, or all that are in a state.
import type { Command } from 'commander';
import type { Api } from '../../api/api';
import { DroverError, messageOf } from '../../base/errors';
import { count } from '../../base/text';
import type { TaskState } from '../../core/task/task';
import { leftWithoutWords, type TaskView } from '../../core/task/view';
import { allOption, foldersFor, jsonOption, stateOption, type JsonOption } from '../arguments';
import { askYesOrNo, isSomeoneThere } from '../ask';
import { tellIfStalled, withApi } from '../engine';
import { EXIT, interrupted } from '../exit';
import { aligned, printJson, printTable, render, sayingIfSlow, tell } from '../output';
import { taskRow } from '../wording';

interface Action {
  readonly verb: string;
  readonly description: string;
  readonly flag?: readonly [flag: string, description: string];
  readonly call: (api: Api, task: string, options: Options) => Promise<TaskView>;
  readonly removes?: true;
  /** What to say if it takes a while. */
  readonly waiting?: (task: string) => string;
  /** Where `--state` finds its tasks. */
  readonly shelf?: 'archived' | 'removed';
}

const ACTIONS: Readonly<Record<string, Action>> = {
  cancel: {
    verb: 'Cancel',
    description: 'stop tasks, keeping their work',
    call: (api, task) => api.cancel({ task }),
  },
  retry: {
    verb: 'Retry',
    description: 'queue failed or cancelled tasks again, in the same workspaces',
    flag: ['--on-schedule', 'for a task that was cancelled before its time: wait for that time'],
    call: (api, task, { onSchedule }) => api.retry({ task, onSchedule }),
  },
  done: {
    verb: 'Finish',
    description: 'finish tasks in review without landing them, keeping their branches',
    call: (api, task) => api.markDone({ task }),
  },
  archive: {
    verb: 'Archive',
    description: 'put finished tasks out of the list',
    call: (api, task) => api.archive({ task }),
  },
  unarchive: {
    verb: 'Unarchive',
    description: 'bring archived tasks back into the list',
    call: (api, task) => api.archive({ task, archived: false }),
    shelf: 'archived',
  },
  remove: {
    verb: 'Remove',
    description: "delete tasks' worktrees, after saving their work",
    call: (api, task) => api.remove({ task }),
    removes: true,
  },
  discard: {
    verb: 'Discard',
    description: "delete tasks' worktrees and branches, after saving their work",
    call: (api, task) => api.discard({ task }),
    removes: true,
  },
  restore: {
    verb: 'Restore',
    description: 'bring back removed or discarded tasks, with their work',
    call: (api, task) => api.restore({ task }),
    waiting: (task) => `Restoring ${task}, which goes on after Ctrl+C`,
    shelf: 'removed',
  },
};

interface Options extends JsonOption {
  readonly state?: TaskState[];
  readonly all?: boolean;
  readonly onSchedule?: boolean;
}

/** Each is looked up first, so that a mistyped id changes nothing. */
async function named(api: Api, ids: readonly string[]): Promise<string[]> {
  if (ids.length === 1) return [...ids];
  const tasks = await Promise.all(ids.map((task) => api.get({ task })));
  return [...new Set(tasks.map(({ id }) => id))];
}

/** With nobody to ask, the command is taken at its word. */
async function inState(api: Api, { verb, shelf }: Action, options: Options): Promise<string[]> {
  const filter = { folders: foldersFor(options), states: options.state };
  const tasks = await api.list({ ...filter, shelves: [shelf ?? 'none'], rescan: false });
  if (tasks.length === 0) tell('No task is in that state.');
  else if (isSomeoneThere()) {
    tell(aligned(tasks.map(taskRow)).map(render).join('\n'));
    if (!(await askYesOrNo(`${verb} ${count(tasks.length, 'task')}?`, false)))
      throw new DroverError('cancelled', 'Nothing was changed.');
  }
  return tasks.map(({ id }) => id);
}

async function actOn(action: Action, ids: readonly string[], options: Options, command: Command): Promise<void> {
  if (ids.length > 0 === (options.state !== undefined)) command.error('error: give either ids or --state');
  const isOne = ids.length === 1;
  await withApi(async (api) => {
    const chosen = options.state ? await inState(api, action, options) : await named(api, ids);
    const changed: TaskView[] = [];
    for (const id of chosen) {
      interrupted.throwIfAborted();
      try {
        changed.push(await sayingIfSlow(action.waiting?.(id) ?? `Waiting for ${id}`, action.call(api, id, options)));
      } catch (error) {
        if (isOne || interrupted.aborted) throw error;
        tell(messageOf(error));
        process.exitCode = EXIT.failed;
      }
    }
    if (options.json) printJson(isOne ? changed[0] : changed);
    else printTable(changed.map(taskRow));
    if (action.removes && !options.json && changed.length > 0) {
      const followers = leftWithoutWords(changed, await api.list({ states: ['review'], rescan: false }));
      tell([followers, '`drover restore ID` brings a task back.'].filter(Boolean).join(' '));
    }
    await tellIfStalled(api, changed);
  });
}

export function addCleanUpCommands(program: Command): void {
  for (const [name, action] of Object.entries(ACTIONS)) {
    const added = program
      .command(name)
      .description(action.description)
      .argument('[id...]', "the tasks' ids, or enough of their starts")
      .addOption(stateOption('every task in these states, with commas between'))
      .addOption(allOption())
      .addOption(jsonOption('print the task as JSON, or with several ids or --state an array'))
      .action((ids: string[], options: Options, command: Command) => actOn(action, ids, options, command));
    if (action.flag) added.option(...action.flag);
  }
}
