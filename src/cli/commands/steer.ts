import { Argument, type Command } from 'commander';
import type { Api } from '../../api/api';
import { respawnActions } from '../../api/methods/tasks';
import type { TaskView } from '../../core/task/view';
import { jsonOption, taskArgument, textFrom, type JsonOption } from '../arguments';
import { tellIfStalled, withApi } from '../engine';
import { unlessInterrupted } from '../exit';
import { printJson, printTable, sayingIfSlow } from '../output';
import { taskRow } from '../wording';

/** Commands that take a task and nothing else: the name, the Api's method, and what it does. */
const SIMPLE = [
  ['interrupt', 'interrupt', "stop the agent's turn; the task waits for `send`"],
  ['skip', 'skipStep', 'skip the step that is waiting for an answer'],
  ['finish', 'finish', 'take an interactive or interrupted task on to its check and review'],
  ['enqueue', 'enqueue', 'queue a draft'],
  ['start', 'runNow', 'start a draft or a queued task at once, past caps and a pause'],
  ['give-up', 'giveUpPlace', 'stop waiting for an executor that is out of reach, and go on from the last checkpoint'],
  ['repair', 'repairWorkspace', "mend a task's worktree, or build it again from its saved work"],
] as const;

const change = ({ json }: JsonOption, call: (api: Api) => Promise<TaskView>) =>
  withApi(async (api) => {
    const task = await sayingIfSlow('Waiting for the task', call(api));
    if (json) printJson(task);
    else printTable([taskRow(task)]);
    await tellIfStalled(api, [task]);
  });

export function addSteerCommands(program: Command): void {
  const command = (name: string, description: string) =>
    program
      .command(name)
      .description(description)
      .addArgument(taskArgument())
      .addOption(jsonOption('print the task as JSON'));

  command('send', 'send a follow-up, as soon as the agent is idle')
    .argument('<text...>', 'the message, or - for standard input')
    .action(async (task: string, words: string[], options: JsonOption) => {
      const text = await unlessInterrupted(textFrom(words));
      await change(options, (api) => api.send({ task, text }));
    });

  command('respawn', "steer a live task's respawn cycles")
    .addArgument(new Argument('<action>', '`now` begins a cycle at once').choices(respawnActions))
    .option('--preset <name>', 'for `start`: default or overnight')
    .action((task: string, action: (typeof respawnActions)[number], options: JsonOption & { preset?: string }) =>
      change(options, (api) => api.respawn({ task, action, options: options.preset })),
    );

  command('allow-hosts', 'let a task reach what its sandbox has blocked, and go on')
    .argument('[hosts...]', 'only these of the blocked hosts')
    .action((task: string, hosts: string[], options: JsonOption) =>
      change(options, (api) => api.allowHosts({ task, hosts: hosts.length > 0 ? hosts : undefined })),
    );

  for (const [name, method, description] of SIMPLE) {
    command(name, description).action((task: string, options: JsonOption) =>
      change(options, (api) => api[method]({ task })),
    );
  }
}
