import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { allows } from '../../core/task/actions';
import { jsonOption, readSource, taskArgument, type JsonOption } from '../arguments';
import { isSomeoneThere } from '../ask';
import { tellIfStalled, withApi } from '../engine';
import { unlessInterrupted } from '../exit';
import { printJson, printTable, tell } from '../output';
import { taskRow } from '../wording';

/** `openedAs` is the task as it was when the user began to edit it. */
const replace = (task: string, source: { text: string; name: string }, { json }: JsonOption, openedAs?: string) =>
  withApi(async (api) => {
    if (openedAs !== undefined && (await api.exportTask({ task })) !== openedAs)
      throw new DroverError('wrong_state', 'The task was changed while you edited it, so your text was not applied.');
    const view = await api.edit({ task, source });
    if (json) printJson(view);
    else printTable([taskRow(view)]);
    await tellIfStalled(api, [view]);
  });

/** As for git, the variable holds a shell's command line, such as `code --wait`. */
async function openEditor(path: string): Promise<void> {
  const { VISUAL, EDITOR } = process.env;
  const editor = [VISUAL, EDITOR].find(Boolean) ?? (process.platform === 'win32' ? 'notepad' : 'vi');
  const child = spawn(`${editor} "${path}"`, { shell: true, stdio: 'inherit' });
  await once(child, 'exit');
  if (child.exitCode !== 0)
    throw new DroverError('cancelled', `The editor (${editor}) failed, so nothing was changed.`);
}

/** No connection is held meanwhile, since this process might host the engine and be suspended with the editor. */
async function editByHand(task: string, options: JsonOption): Promise<void> {
  const before = await withApi(async (api) => {
    const view = await api.get({ task });
    if (!allows(view, 'editTask'))
      throw new DroverError(
        'wrong_state',
        `"${oneLine(view.title)}" has started, so it cannot be edited. \`drover send\` tells it more.`,
      );
    return api.exportTask({ task });
  });
  const folder = await mkdtemp(join(tmpdir(), 'drover-'));
  const path = join(folder, 'task.drover.yaml');
  await writeFile(path, before);
  try {
    await openEditor(path);
    const source = await readSource(path);
    if (source.text === before) tell('Nothing was changed.');
    else await replace(task, source, options, before);
  } catch (error) {
    const view = await withApi((api) => api.get({ task })).catch(() => undefined);
    const way =
      view && !allows(view, 'editTask')
        ? `\`drover run ${path}\` queues it as a new task`
        : `\`drover edit ${task} ${path}\` applies it`;
    tell(`Your text is kept. ${way}.`);
    throw error;
  }
  await rm(folder, { recursive: true });
}

export function addEditCommand(program: Command): void {
  const command = program
    .command('edit')
    .description('change a draft, or a queued task that has not started')
    .addArgument(taskArgument())
    .argument('[file]', 'a file with the task as it is to be, or - for standard input (default: open your editor)')
    .addOption(jsonOption('print the task as JSON'))
    .action(async (task: string, file: string | undefined, options: JsonOption) => {
      if (file !== undefined) return replace(task, await unlessInterrupted(readSource(file)), options);
      if (!isSomeoneThere()) command.error('error: with no terminal for an editor, give a file');
      return editByHand(task, options);
    });
}
