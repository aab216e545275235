import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import type { TaskView } from '../../core/task/view';
import { withFirstTimeSetUp } from '../compose/repository-setup';
import { currentFolder } from '../folders';
import { inertLine } from '../inert-text';
import { openTerminal } from '../terminal';
import { sessionIn, type Commands } from './commands';
import { nameOf, notify, withSpinner } from './dialogs';

type ShowTask = (task: string, session?: string) => void;

/** Commands that open a session, or a way into one. */
export function registerSessions(commands: Commands, api: Api, showTask: ShowTask): void {
  commands.forTask('showLog', (task, session) => showTask(task.id, session));

  commands.forTask('openInTerminal', async (task, named) => {
    const { sessions } = await api.get({ task: task.id });
    const session = sessions.find(({ id }) => id === (named ?? task.session?.id)) ?? sessions.at(-1);
    if (!session) throw new DroverError('no_session', `"${task.title}" has not started, so it has no terminal yet.`);
    openTerminal(api, session, task.title);
  });

  commands.forTask('openWorktree', async ({ id, title }) => {
    const { workspace } = await api.get({ task: id });
    const items = workspace.inventory.flatMap(({ repo, status, worktree }) =>
      status === 'ready' && worktree ? [{ label: inertLine(basename(repo)), worktree }] : [],
    );
    if (items.length === 0) throw new DroverError('no_worktree', `"${title}" has no worktree now.`);
    const picked = items.length === 1 ? items[0] : await vscode.window.showQuickPick(items, { title: 'Open Worktree' });
    if (picked)
      await vscode.commands.executeCommand('vscode.openFolder', vscode.Uri.file(picked.worktree), {
        forceNewWindow: true,
      });
  });

  async function newSession(title: string, folder: string, adopt?: string): Promise<void> {
    const agents = await installedAgents(api);
    const picked =
      agents.length > 1 ? await vscode.window.showQuickPick(agents, { title, placeHolder: 'Which agent?' }) : agents[0];
    // With none installed, the engine's refusal names the default agent and how to get it.
    if (!picked && agents.length > 0) return;
    const options = picked ? { agent: picked.agent } : {};
    const start = () => withSpinner(title, () => api.newSession({ folder, options, adopt }));
    // An adopted worktree is used as it is, with no setup.
    const task = await (adopt === undefined ? withFirstTimeSetUp(api, folder, start) : start());
    if (task) showTask(task.id);
  }

  commands.add('newSession', () => newSession('New Session', currentFolder()));

  commands.add('adoptWorktree', async () => {
    const folder = currentFolder();
    const items = (await api.adoptableWorktrees({ folder })).map(({ path, branch, commit }) => ({
      label: inertLine(branch ?? `detached at ${commit.slice(0, 8)}`),
      description: inertLine(path, 300),
      path,
    }));
    if (items.length === 0)
      return void notify('Information', `${basename(folder)} has no worktree of yours that is not a task already.`);
    const picked = await vscode.window.showQuickPick(items, {
      title: 'Adopt Worktree',
      placeHolder: 'It becomes a task, as it is',
    });
    if (picked) await newSession('Adopt Worktree', folder, picked.path);
  });

  async function addSession(task: TaskView, what: { agent?: string; script?: string }): Promise<void> {
    openTerminal(api, await withSpinner('Starting', () => api.addSession({ task: task.id, ...what })), task.title);
  }

  commands.forTask('addSession', async (task) => {
    const shell = { label: 'Shell', iconPath: new vscode.ThemeIcon('terminal'), agent: undefined };
    const picked = await vscode.window.showQuickPick([shell, ...(await installedAgents(api))], {
      title: `Add a Session to ${nameOf([task])}`,
    });
    if (picked) await addSession(task, { agent: picked.agent });
  });

  commands.forTask('runScript', async (task) => {
    const { workspace } = await api.get({ task: task.id });
    const items = Object.entries(workspace.repos[0]?.settings.scripts ?? {}).map(([script, command]) => ({
      label: inertLine(script),
      description: inertLine(command),
      script,
    }));
    if (items.length === 0)
      throw new DroverError(
        'no_scripts',
        `"${task.title}" has no scripts. Name them under "scripts" in .drover/config.yaml; tasks queued after that have them.`,
      );
    const picked = await vscode.window.showQuickPick(items, { title: `Run a Script in ${nameOf([task])}` });
    if (picked) await addSession(task, { script: picked.script });
  });

  commands.forTask('forwardPorts', async (task) => {
    const items = (await api.forwardPorts({ task: task.id })).map(({ port, local }, index) => ({
      label: `localhost:${local}`,
      description: index === 0 ? `port ${port}, its DROVER_PORT` : `port ${port}`,
    }));
    const title = `The Ports of ${nameOf([task])} Are Forwarded`;
    const picked = await vscode.window.showQuickPick(items, { title, placeHolder: 'Open one in the browser' });
    if (picked) await vscode.env.openExternal(vscode.Uri.parse(`http://${picked.label}`));
  });

  commands.add('endSession', async (...args) => {
    const session = sessionIn(args);
    if (session !== undefined) await api.endSession({ session });
  });
}

/** The default agent comes first. */
async function installedAgents(api: Api): Promise<(vscode.QuickPickItem & { agent: string })[]> {
  const [agents, { defaultAgent }] = await Promise.all([api.agents(), api.settings()]);
  return agents
    .filter(({ path }) => path !== undefined)
    .sort((a, b) => Number(b.name === defaultAgent) - Number(a.name === defaultAgent))
    .map(({ name, title }) => ({
      label: inertLine(title),
      description: inertLine(name),
      iconPath: new vscode.ThemeIcon('hubot'),
      agent: name,
    }));
}
