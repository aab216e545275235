import { Argument, type Command } from 'commander';
import { oneLine } from '../../base/text';
import { whyNoCheckpoints } from '../../core/task/view';
import { jsonOption, taskArgument, wholeNumber, type JsonOption } from '../arguments';
import { withApi } from '../engine';
import { printJson, printTable, sayingIfSlow, tell } from '../output';
import { printPatch } from '../patch';
import { taskRow, timeOf } from '../wording';

interface Options extends JsonOption {
  readonly allowMarkers?: boolean;
}

const list = (task: string, { json }: Options) =>
  withApi(async (api) => {
    const all = await api.checkpoints({ task });
    if (json) return printJson(all);
    if (all.length === 0) tell(whyNoCheckpoints(await api.get({ task })));
    printTable(all.map(({ number, atMs, label }) => [String(number), [timeOf(atMs), 'dim'], oneLine(label, 300)]));
  });

const compare = (range: { task: string; from: number; to: number | 'now' }, { json }: Options) =>
  withApi(async (api) => {
    if (json) return printJson(await api.changes(range));
    const patch = await api.patch(range);
    if (patch === '') tell('Their files are the same.');
    else printPatch(patch);
  });

const restore = (task: string, checkpoint: number, { json, allowMarkers }: Options) =>
  withApi(async (api) => {
    const view = await sayingIfSlow('Restoring', api.restoreCheckpoint({ task, checkpoint, allowMarkers }));
    if (json) printJson(view);
    else printTable([taskRow(view)]);
    tell(`Its files are as at checkpoint ${checkpoint}. What they held before is a checkpoint too.`);
  });

export function addCheckpointsCommand(program: Command): void {
  const command = program
    .command('checkpoints')
    .description("list, compare or restore the saved copies of a task's files")
    .addArgument(taskArgument())
    .addArgument(new Argument('[action]').choices(['list', 'compare', 'restore']).default('list'))
    .argument('[number]', 'the checkpoint to restore, or to compare from', wholeNumber)
    .argument('[other]', 'the one to compare with (default: its files now)', wholeNumber)
    .option('--allow-markers', 'restore it even if it conflicts with what the base has brought since')
    .addOption(jsonOption())
    .action((task: string, action: string, number: number | undefined, other: number | undefined, options: Options) => {
      if (action === 'list' && number === undefined) return list(task, options);
      if (action === 'compare' && number) return compare({ task, from: number, to: other ?? 'now' }, options);
      if (action === 'restore' && number && !other) return restore(task, number, options);
      return command.error('error: compare takes one or two numbers, restore one, and list none');
    });
}
