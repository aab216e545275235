import { type Command, Option } from 'commander';
import { permissionModes, priorities } from '../../core/task/spec';
import { jsonOption, type JsonOption, textFrom } from '../arguments';
import { tellIfStalled, withApi } from '../engine';
import { unlessInterrupted } from '../exit';
import { print, printJson } from '../output';

const collect = (value: string, earlier: readonly string[] = []) => [...earlier, value];

/** Every option but these two is a field of a task file, under its own name. */
async function add(words: string[], { json, draft, ...fields }: JsonOption & { draft?: boolean }): Promise<void> {
  const prompt = await unlessInterrupted(textFrom(words));
  await withApi(async (api) => {
    const tasks = await api.submit({ folder: process.cwd(), source: { value: { ...fields, prompt } }, draft });
    for (const task of tasks) {
      if (json) printJson(task);
      else print(task.id);
    }
    await tellIfStalled(api, tasks);
  });
}

export function addAddCommand(program: Command): void {
  program
    .command('add')
    .description('queue one task in this repository, and print its id')
    .argument('<prompt...>', 'what the agent is to do, or - for standard input')
    .option('--title <text>', 'its name in lists and its branch')
    .option('--agent <name>', 'claude, codex, gemini, auto or a profile')
    .option('--model <name>', "the agent's model")
    .addOption(new Option('--permissions <mode>', 'what the agent may do unasked').choices(permissionModes))
    .addOption(new Option('--priority <level>', 'its place in the queue').choices(priorities))
    .option('--base <branch>', 'what it starts from and lands on')
    .option('--check <command>', 'the command that decides whether the work is good')
    .option('--after <id>', 'a task whose work it starts from; can be repeated', collect)
    .option('--respawn <preset>', 'keep the agent going on fresh context: default or overnight')
    .option('--timeout <duration>', 'the most running time, such as 2h')
    .option('--budget <dollars>', 'the most that it may spend')
    .option('--draft', 'save it without queueing it')
    .addOption(jsonOption('print the task as JSON'))
    .action(add);
}
