import type { Command } from 'commander';
import type { Api } from '../../api/api';
import { allows } from '../../core/task/actions';
import { activeStates } from '../../core/task/task';
import type { TaskView } from '../../core/task/view';
import { jsonOption, type JsonOption, readSource, wholeNumber } from '../arguments';
import { withApi } from '../engine';
import { EXIT, interrupted, unlessInterrupted } from '../exit';
import { follow, isUnderWay, type Subject } from '../follow';
import { aligned, print, printTable, render, tell } from '../output';
import { taskRow } from '../wording';

const succeeded = ({ state }: TaskView) => state === 'review' || state === 'done';

function these(api: Api, submitted: readonly TaskView[]): Subject {
  const ids = new Set(submitted.map(({ id }) => id));
  return {
    read: () => Promise.all([...ids].map((task) => api.get({ task }))),
    ids,
    isOver: (tasks) => !tasks.some(isUnderWay),
  };
}

function printOutcome(tasks: readonly TaskView[], { json }: JsonOption): void {
  if (json) {
    for (const row of aligned(tasks.filter((task) => !succeeded(task)).map(taskRow))) tell(render(row));
    return;
  }
  print();
  printTable(tasks.map(taskRow));
  const inReview = tasks.filter(({ state }) => state === 'review');
  const id = inReview.length > 1 ? 'ID' : inReview[0]?.id;
  const ending = inReview.some((task) => allows(task, 'land')) ? 'land with `drover land' : 'end with `drover done';
  if (id) print([`\nReview with \`drover diff ${id}\`, and ${ending} ${id}\`.`, 'dim']);
}

async function run(file: string, options: JsonOption & { concurrency?: number }): Promise<void> {
  const source = await unlessInterrupted(readSource(file));
  let submitted: readonly TaskView[] = [];
  try {
    const tasks = await withApi(async (api) => {
      let accept: () => void = () => undefined;
      const accepted = new Promise<void>((resolve) => (accept = resolve));
      const submit = async () => {
        submitted = await api.submit({ folder: process.cwd(), source, concurrency: options.concurrency });
        accept();
        return these(api, submitted);
      };
      const following = follow(api, submit, options);
      // Dispatching begins only now, so that a bad file starts nothing that was queued before.
      await Promise.race([accepted, following]);
      return withApi(() => following, { dispatch: true });
    });
    printOutcome(tasks, options);
    process.exitCode = tasks.every(succeeded) ? EXIT.ok : EXIT.failed;
  } finally {
    if (interrupted.aborted && submitted.length > 0)
      tell('Detached. Agents finish their turns; the tasks move on while the editor or `drover serve` is running.');
  }
}

async function serve(options: JsonOption & { untilEmpty?: boolean }): Promise<void> {
  const everything = (api: Api): Subject => ({
    read: () => api.list({ states: [...activeStates] }),
    // A session that the user drives ends when they say so, and needs no dispatcher meanwhile.
    isOver: (tasks) =>
      options.untilEmpty === true && !tasks.some((task) => isUnderWay(task) && !(task.interactive && task.session)),
  });
  if (!options.untilEmpty) tell('Keeping the queue moving. Ctrl+C stops this, and leaves agents running.');
  try {
    await withApi((api) => follow(api, () => Promise.resolve(everything(api)), options), { dispatch: true });
  } catch (error) {
    if (options.untilEmpty || !interrupted.aborted) throw error;
  }
}

export function addRunCommands(program: Command): void {
  program
    .command('run')
    .summary("queue a file's tasks and follow them to the end")
    .description(
      "Queue a file's tasks in this repository and follow them to the end. Ctrl+C detaches.\n" +
        'Exits with 0 if all reach review or done, 1 if not, and 2 for a bad file.',
    )
    .argument('<file>', 'a task file in YAML or JSON, or - for standard input')
    .option('--concurrency <n>', 'how many of these tasks run at once, in place of the default', wholeNumber)
    .addOption(jsonOption('print an event a line, as JSON'))
    .action(run);

  program
    .command('serve')
    .description('keep the queue moving with no editor open')
    .option('--until-empty', 'exit when no task is running, waiting or able to start')
    .addOption(jsonOption('print an event a line, as JSON'))
    .action(serve);
}
