import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { count } from '../../base/text';
import { formatMoment } from '../../base/time';
import { missedStartMs } from '../../core/scheduling/timing';
import { isUnderWay } from '../../core/task/actions';
import type { TaskView } from '../../core/task/view';
import type { Drafts } from '../compose/drafts';
import { respawnPresets } from '../compose/task-options';
import type { Board } from '../tree/board';
import type { Commands } from './commands';
import { confirm, nameOf, notify, runs, sayDone } from './dialogs';
import { eachInTurn } from './each-in-turn';

/** Commands that change the course of a task that has started. */
export function registerSteering(commands: Commands, api: Api, board: Board, drafts: Drafts): void {
  commands.forEachTask('interrupt', (task) => api.interrupt({ task }));
  commands.forEachTask('finish', (task) => api.finish({ task }));
  commands.forEachTask('cancel', (task) => api.cancel({ task }));

  commands.forTasks('retry', async (tasks) => {
    const unstarted = await Promise.all(
      tasks.flatMap(({ id, attempts }) => (attempts === 0 ? api.get({ task: id }) : [])),
    );
    const times = new Map(unstarted.map((task) => [task.id, missedStartMs(task, Date.now())]));
    const ahead = [...times.values()].filter((atMs) => atMs !== undefined);
    const choices = [
      {
        label: 'On Schedule',
        description: [...new Set(ahead.map((atMs) => formatMoment(atMs)))].join(', '),
        waits: true,
      },
      { label: 'Now', waits: false },
    ];
    const picked =
      ahead.length > 0
        ? await vscode.window.showQuickPick(choices, { title: `Retry ${nameOf(tasks)}` })
        : { waits: false };
    if (!picked) return;
    await eachInTurn(tasks, (task) =>
      api.retry(picked.waits && times.get(task) !== undefined ? { task, onSchedule: true } : { task }),
    );
  });

  commands.forTasks('giveUpPlace', async (tasks) => {
    const detail =
      'It goes on from its last checkpoint in a new place. What it has done there since is not fetched, and its processes there may still be running.';
    if (await confirm(`Stop waiting for the executor of ${nameOf(tasks)}?`, detail, 'Give Up Place'))
      await eachInTurn(tasks, (task) => api.giveUpPlace({ task }));
  });

  commands.forTask('allowHosts', async (task) => {
    const items = (task.blockedHosts ?? []).map((label) => ({ label, picked: true }));
    const title = `Let ${nameOf([task])} Reach These, and Go On`;
    const picked = await vscode.window.showQuickPick(items, { title, canPickMany: true });
    if (picked?.length) await api.allowHosts({ task: task.id, hosts: picked.map(({ label }) => label) });
  });

  commands.forTasks('startRespawn', async (tasks) => {
    const preset = await vscode.window.showQuickPick(respawnPresets, { title: `Respawn ${nameOf(tasks)}` });
    if (preset) await eachInTurn(tasks, (task) => api.respawn({ task, action: 'start', options: preset.label }));
  });
  commands.forEachTask('pauseRespawn', (task) => api.respawn({ task, action: 'pause' }));
  commands.forEachTask('resumeRespawn', (task) => api.respawn({ task, action: 'resume' }));
  commands.forEachTask('stopRespawn', (task) => api.respawn({ task, action: 'stop' }));
  commands.forEachTask('respawnNow', (task) => api.respawn({ task, action: 'now' }));

  commands.add('stopAll', async () => {
    const { folders } = board.filter;
    const active = board.tasks().filter(isUnderWay);
    const scripts = board.tasks().flatMap((task) => task.scripts ?? []).length;
    if (active.length + scripts === 0) return sayDone('No task is queued, running or waiting');
    const timed = active.filter(({ reason }) => reason === 'time');
    const ending =
      timed.length > 0 ? ` It also ends the schedule of ${nameOf(timed)}. Retry can take it up again.` : '';
    const detail = `This covers ${folders ? "this window's repositories" : 'every repository'}. The work so far is kept, and a stopped task can be retried.${ending}`;
    const named = (tasks: readonly TaskView[]) =>
      [tasks.length > 0 && nameOf(tasks), scripts > 0 && count(scripts, 'script')].filter(Boolean).join(' and ') ||
      'nothing';
    if (await confirm(`Stop ${named(active)}?`, detail, 'Stop All'))
      sayDone(`Stopped ${named(await api.stopAll({ folders }))}`);
  });

  async function send(text: string, task: string): Promise<void> {
    const sent = await api.send({ task, text });
    if (sent.reason !== 'paused') return sayDone(`Follow-up queued for ${nameOf([sent])}`);
    void notify('Information', `The follow-up waits, since respawn is paused for ${nameOf([sent])}.`, {
      'Resume Respawn': runs('drover.resumeRespawn', task),
      'Stop Respawn': runs('drover.stopRespawn', task),
    });
  }
  const writeFollowUp = drafts.define('follow-up', { action: 'Send Follow-up', submit: send });

  commands.forTask('sendFollowUp', async (task) => {
    const typed = await askForFollowUp(`Follow-up for ${nameOf([task])}`);
    if (typed?.inEditor) await writeFollowUp('Follow-up.md', typed.text, task.id);
    else if (typed) await send(typed.text, task.id);
  });
}

function askForFollowUp(title: string): Promise<{ text: string; inEditor: boolean } | undefined> {
  const box = vscode.window.createInputBox();
  box.title = title;
  box.prompt = 'Sent as soon as the agent is idle. Leave it empty to write in an editor.';
  box.ignoreFocusOut = true;
  box.buttons = [{ iconPath: new vscode.ThemeIcon('edit'), tooltip: 'Write in an Editor' }];
  return new Promise<{ text: string; inEditor: boolean } | undefined>((resolve) => {
    box.onDidAccept(() => resolve({ text: box.value, inEditor: box.value.trim() === '' }));
    box.onDidTriggerButton(() => resolve({ text: box.value, inEditor: true }));
    box.onDidHide(() => resolve(undefined));
    box.show();
  }).finally(() => {
    box.dispose();
  });
}
