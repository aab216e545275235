import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import { count, nameFiles } from '../../base/text';
import { formatMoment } from '../../base/time';
import type { Checkpoint } from '../../core/review/review';
import { whyNoCheckpoints, type TaskView } from '../../core/task/view';
import type { Commands } from '../commands/commands';
import { askForLine, confirm, nameOf, sayDone, withSpinner } from '../commands/dialogs';
import { inertLine } from '../inert-text';
import type { Diffs } from './diffs';
import type { LineComments } from './line-comments';
import type { ReviewRound } from './round';

export function registerReview(
  commands: Commands,
  api: Api,
  diffs: Diffs,
  comments: LineComments,
  round: ReviewRound,
): void {
  // A button in the diff's title passes the diff's own URI, and a key passes `{inFront: true}`.
  commands.targets.recognise((argument) =>
    argument instanceof vscode.Uri || (argument instanceof Object && 'inFront' in argument)
      ? diffs.taskInFront
      : undefined,
  );

  commands.forTask('showChanges', (task) => diffs.show(task, { from: 'base', to: 'now' }, 'Changes'));
  commands.forTask('showNewChanges', (task) => diffs.show(task, { from: 'review', to: 'now' }, 'Since review'));

  /** By task: what was typed and not sent, since the user may leave the box to look at the diff again. */
  const notes = new Map<string, string>();
  commands.forTask('requestChanges', async (task) => {
    const unsent = (await api.comments({ task: task.id })).filter(({ sent, author }) => !sent && !author);
    const [pending, findings] = [unsent.length, unsent.filter(({ reviewer }) => reviewer).length];
    const sends = [
      pending > findings && `your ${count(pending - findings, 'comment')}`,
      findings > 0 && `the reviewer's ${count(findings, 'finding')}`,
    ].filter(Boolean);
    const text = await askForLine({
      title: `Request Changes to ${nameOf([task])}`,
      prompt:
        pending > 0
          ? `This sends ${sends.join(' and ')}. Add a note if you like.`
          : 'No line comment goes with it. One that you have typed counts once you press Add Comment.',
      placeHolder: 'What should the agent change?',
      value: notes.get(task.id),
      validateInput(value) {
        notes.set(task.id, value);
        return pending > 0 || value.trim() ? undefined : 'Say what to change.';
      },
    });
    if (text === undefined) return;
    await api.requestChanges({ task: task.id, text: text || undefined });
    notes.delete(task.id);
    await round.dealtWith([task.id]);
    await Promise.all([comments.refresh(task.id), diffs.close(task.id)]);
    sayDone(`Sent ${nameOf([task])} back to its agent`);
  });

  async function check(task: TaskView, command?: string): Promise<void> {
    await withSpinner('Starting the check', () => api.check({ task: task.id, command }));
    sayDone(`Checking ${nameOf([task])}`);
  }

  async function changeCheck(task: TaskView, value: string | undefined): Promise<void> {
    const command = await askForLine({
      title: `Check for ${nameOf([task])}`,
      value,
      prompt: "This becomes the task's check, and runs now in its worktree.",
      placeHolder: 'npm test',
      validateInput: (text) => (text.trim() ? undefined : 'Give a command.'),
    });
    // The box drops line breaks, which must not change a script that was left as it was.
    if (command) await check(task, command === value?.replace(/[\r\n]/g, '').trim() ? undefined : command);
  }

  const commandOf = async ({ id }: TaskView) => (await api.get({ task: id })).spec.check?.command;
  commands.forTask('runCheck', async (task) => ((await commandOf(task)) ? check(task) : changeCheck(task, undefined)));
  commands.forTask('changeCheck', async (task) => changeCheck(task, await commandOf(task)));

  async function pickCheckpoint(task: TaskView, title: string): Promise<Checkpoint | undefined> {
    const items = (await api.checkpoints({ task: task.id })).toReversed().map((checkpoint) => ({
      label: `${checkpoint.number}. ${inertLine(checkpoint.label)}`,
      description: formatMoment(checkpoint.atMs),
      checkpoint,
    }));
    if (items.length === 0) throw new DroverError('no_checkpoints', whyNoCheckpoints(task));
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
    const restore = (allowMarkers?: true) =>
      withSpinner('Restoring', () => api.restoreCheckpoint({ task: task.id, checkpoint, allowMarkers }));
    try {
      await restore();
    } catch (error) {
      if (!(error instanceof DroverError) || error.code !== 'restore_conflict') throw error;
      const files = inertLine(nameFiles(error.data.files as string[]), 600);
      const why = `It conflicts with what the base has brought since, in ${files}. The task cannot land until you resolve the markers.`;
      if (!(await confirm(`Restore checkpoint ${checkpoint} with conflict markers?`, why, 'Restore Anyway'))) return;
      await restore(true);
    }
    sayDone(`Restored checkpoint ${checkpoint}`);
  });
}
