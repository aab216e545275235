import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { DroverError, messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import { count } from '../../base/text';
import { formatMoment } from '../../base/time';
import type { Checkpoint } from '../../core/review/review';
import type { TaskView } from '../../core/task/view';
import type { Commands } from '../commands/commands';
import { askForLine, confirm, nameOf, sayDone, withSpinner } from '../commands/dialogs';
import { inertLine } from '../inert-text';
import type { Diffs } from './diffs';
import type { LineComments } from './line-comments';

export function registerReview(commands: Commands, api: Api, diffs: Diffs, comments: LineComments): void {
  // A button in the diff's title passes the diff's own URI.
  commands.targets.recognise((argument) => (argument instanceof vscode.Uri ? diffs.taskInFront : undefined));

  commands.forTask('showChanges', (task) => diffs.show(task, { from: 'base', to: 'now' }, 'Changes'));
  commands.forTask('showNewChanges', (task) => diffs.show(task, { from: 'review', to: 'now' }, 'Since review'));

  commands.forTask('requestChanges', async (task) => {
    const pending = (await api.comments({ task: task.id })).filter(({ sent }) => !sent).length;
    const text = await askForLine({
      title: `Request Changes to ${nameOf([task])}`,
      prompt:
        pending > 0
          ? `This sends your ${count(pending, 'comment')}. Add a note if you like.`
          : 'You can also comment on lines in Show Changes.',
      placeHolder: 'What should the agent change?',
      validateInput: (value) => (pending > 0 || value.trim() ? undefined : 'Say what to change.'),
    });
    if (text === undefined) return;
    await api.requestChanges({ task: task.id, text: text || undefined });
    await Promise.all([comments.refresh(task.id), diffs.close(task.id)]);
    sayDone(`Sent ${nameOf([task])} back to its agent`);
  });

  async function pickCheckpoint(task: TaskView, title: string): Promise<Checkpoint | undefined> {
    const items = (await api.checkpoints({ task: task.id })).toReversed().map((checkpoint) => ({
      label: `${checkpoint.number}. ${inertLine(checkpoint.label)}`,
      description: formatMoment(checkpoint.atMs),
      checkpoint,
    }));
    if (items.length === 0)
      throw new DroverError(
        'no_checkpoints',
        `"${task.title}" has no checkpoint yet. One is made at the end of each turn.`,
      );
    return (await vscode.window.showQuickPick(items, { title: `${title} of ${nameOf([task])}` }))?.checkpoint;
  }

  commands.forTask('compareCheckpoint', async (task) => {
    const number = (await pickCheckpoint(task, 'Compare a Checkpoint'))?.number;
    if (number === undefined) return;
    const spans = [
      {
        label: 'What this turn changed',
        from: number > 1 ? number - 1 : 'base',
        to: number,
        heading: `Checkpoint ${number}`,
      },
      { label: 'What has changed since', from: number, to: 'now', heading: `Since checkpoint ${number}` },
      { label: 'All changes up to it', from: 'base', to: number, heading: `Up to checkpoint ${number}` },
    ] as const;
    const picked = await vscode.window.showQuickPick(spans, { title: `Checkpoint ${number}` });
    if (picked) await diffs.show(task, { from: picked.from, to: picked.to }, picked.heading);
  });

  commands.forTask('restoreCheckpoint', async (task) => {
    const checkpoint = (await pickCheckpoint(task, 'Restore a Checkpoint'))?.number;
    if (checkpoint === undefined) return;
    const detail = 'The files as they are now become a checkpoint first, so this can be undone.';
    if (!(await confirm(`Put ${nameOf([task])} back to checkpoint ${checkpoint}?`, detail, 'Restore'))) return;
    await withSpinner('Restoring', () => api.restoreCheckpoint({ task: task.id, checkpoint }));
    sayDone(`Restored checkpoint ${checkpoint}`);
  });
}

/** Nothing polls git, so this looks for merges made by hand when the window gets focus or a git command ends. */
export function refreshOnFocus(api: Api, log: Logger): vscode.Disposable {
  const refresh = coalesce(async () => {
    if (!vscode.workspace.isTrusted) return;
    await api.refreshReview().catch((error: unknown) => log.warn(`Could not look for conflicts: ${messageOf(error)}`));
  });
  return vscode.Disposable.from(
    vscode.window.onDidChangeWindowState(({ focused }) => focused && refresh()),
    vscode.window.onDidEndTerminalShellExecution(
      ({ execution }) => /\b(git|gh)\b/.test(execution.commandLine.value) && refresh(),
    ),
  );
}
