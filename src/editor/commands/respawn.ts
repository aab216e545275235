import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { respawnPresets } from '../compose/task-options';
import type { Commands } from './commands';
import { eachInTurn } from './each-in-turn';
import { nameOf } from './dialogs';

export function registerRespawn(commands: Commands, api: Api): void {
  commands.forTasks('startRespawn', async (tasks) => {
    const preset = await vscode.window.showQuickPick(respawnPresets, { title: `Respawn ${nameOf(tasks)}` });
    if (preset) await eachInTurn(tasks, (task) => api.respawn({ task, action: 'start', options: preset.label }));
  });
  commands.forEachTask('pauseRespawn', (task) => api.respawn({ task, action: 'pause' }));
  commands.forEachTask('resumeRespawn', (task) => api.respawn({ task, action: 'resume' }));
  commands.forEachTask('stopRespawn', (task) => api.respawn({ task, action: 'stop' }));
  commands.forEachTask('respawnNow', (task) => api.respawn({ task, action: 'now' }));
}
