import { InvalidArgumentError, type Command } from 'commander';
import type { Api } from '../../api/api';
import { oneLine } from '../../base/text';
import type { TaskDetail, TaskView } from '../../core/task/view';
import { jsonOption, taskArgument, type JsonOption } from '../arguments';
import { tellIfStalled, withApi } from '../engine';
import { EXIT, interrupted, unlessInterrupted } from '../exit';
import { printJson, printTable, tell } from '../output';
import { taskRow, warningsOf } from '../wording';

/** `land: auto` follows a pass at once, and this process may be the host that has to see it through. */
export const isBusy = ({ state, phase }: TaskView): boolean => state === 'running' && phase !== 'step';

export async function afterCheck(
  api: Api,
  id: string,
  goesOn: (task: TaskView) => Promise<boolean> | boolean = isBusy,
): Promise<TaskDetail> {
  let wake: () => void = () => undefined;
  const watch = api.watch(
    ({ tasks, reset }) => (reset || tasks.length === 0 || tasks.some((task) => task.id === id)) && wake(),
  );
  try {
    for (;;) {
      const changed = new Promise<void>((resolve) => (wake = resolve));
      const task = await api.get({ task: id });
      if (!(await goesOn(task))) return task;
      await unlessInterrupted(changed);
    }
  } finally {
    watch.dispose();
  }
}

async function check(id: string, { json, command }: JsonOption & { command?: string }): Promise<void> {
  await withApi(async (api) => {
    const earlier = new Set((await api.get({ task: id })).sessions.map((session) => session.id));
    const started = await api.check({ task: id, command });
    const tellDetached = () => tell(`Detached. The check goes on, and \`drover show ${started.id}\` has its result.`);
    interrupted.addEventListener('abort', tellDetached);
    tell(`Checking "${oneLine(started.title, 80)}". Ctrl+C detaches.`);
    const task = await afterCheck(api, started.id);
    interrupted.removeEventListener('abort', tellDetached);

    // The task's `check` cannot say how it ended once the files have changed, as they do when it writes to them.
    const ran = task.sessions.find((session) => session.kind === 'check' && !earlier.has(session.id));
    const ranOut = ran?.exit?.cause === 'exited';
    const passed = ranOut && ran.exit.code === 0;
    if (!passed) {
      process.exitCode = EXIT.failed;
      const output = ranOut && (await api.changes({ task: task.id })).check?.output;
      if (output) tell(output.trimEnd());
      tell(
        ranOut
          ? `The check failed: ${oneLine(ran.label, 500)}`
          : `The check did not finish. ${task.detail ?? ''}`.trim(),
      );
    }
    if (json) printJson(task);
    else printTable([taskRow(task)]);
    if (passed) for (const warning of warningsOf(task)) tell(warning);
    await tellIfStalled(api, [task]);
  });
}

function commandText(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('Give a command, such as "npm test".');
  return text;
}

export function addCheckCommand(program: Command): void {
  program
    .command('check')
    .summary("run a task's check again, on its files as they are")
    .description(
      'Run the check of a task that is in review or has failed, and wait for it. Ctrl+C detaches.\n' +
        'Exits with 0 if it passes, which takes a failed task to review, and with 1 if not.',
    )
    .addArgument(taskArgument())
    .option('--command <command>', "the task's check from now on", commandText)
    .addOption(jsonOption('print the task as JSON'))
    .action(check);
}
