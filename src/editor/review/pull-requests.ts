import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { pullRequestName, standingWords } from '../../core/forge/wording';
import type { Commands } from '../commands/commands';
import { askForLine, nameOf, notify, sayDone, withCancel } from '../commands/dialogs';
import { inertLine } from '../inert-text';

/** The address is what `gh` printed, and must not be one that runs a command. */
const browse = (url: string) => /^https?:\/\//i.test(url) && vscode.env.openExternal(vscode.Uri.parse(url));

export function registerPullRequests(commands: Commands, api: Api): void {
  commands.forTask('createPullRequest', async (task) => {
    const title = await askForLine({
      title: 'Title of the Pull Request',
      value: task.title,
      prompt: "This pushes the task's branch.",
    });
    if (!title) return;
    // An engine of 0.1.0 knows no `wait`.
    const waiting = task.after.length > 0 && { wait: true };
    const opened = await withCancel('Creating the pull request', (signal) =>
      api.createPullRequest({ task: task.id, title, ...waiting }, signal),
    );
    for (const { url } of opened) void notify('Information', `Opened ${url}`, { 'Open in Browser': () => browse(url) });
    const { waitsFor } = (await api.get({ task: task.id })).publishing ?? {};
    if (waitsFor !== undefined)
      void notify(
        'Information',
        `The pull request will open when "${waitsFor}" has merged, and hold only its own work.`,
      );
  });

  commands.forTask('pushToPullRequest', async (task) => {
    await withCancel('Pushing', (signal) => api.createPullRequest({ task: task.id }, signal));
    sayDone(`Pushed ${nameOf([task])}`);
  });

  commands.forTask('addressPullRequest', async (task) => {
    await withCancel('Reading the pull request', (signal) => api.addressPullRequest({ task: task.id }, signal));
    sayDone(`Sent ${nameOf([task])} back to its agent`);
  });

  commands.forTask('openPullRequest', async ({ pullRequests = [] }) => {
    const items = pullRequests.map((pr) => ({
      label: pullRequestName(pr),
      description: standingWords(pr),
      detail: inertLine(pr.url, 300),
      url: pr.url,
    }));
    const picked = items.length > 1 ? await vscode.window.showQuickPick(items, { title: 'Pull Request' }) : items[0];
    if (picked) await browse(picked.url);
  });
}
