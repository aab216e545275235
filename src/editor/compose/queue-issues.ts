import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { messageOf } from '../../base/errors';
import { count } from '../../base/text';
import type { IssueSummary } from '../../core/forge/issue';
import type { Commands } from '../commands/commands';
import { nameOf, notify, sayDone, warnOfWaits, withCancel, withSpinner } from '../commands/dialogs';
import { currentFolder } from '../folders';
import { inertLine } from '../inert-text';
import { windowFolderIn } from './folders-at-hand';
import { repoConfigOf, withFirstTimeSetUp } from './repository-setup';
import { TaskForm } from './task-form';

const LISTED = 200;
/** A search is made once typing has stopped, since the forge allows few of them a minute. */
const TYPING_PAUSE_MS = 600;

interface IssueItem extends vscode.QuickPickItem {
  readonly url: string;
}

const itemOf = ({ number, title, author, labels, url }: IssueSummary): IssueItem => ({
  label: `#${number} ${inertLine(title, 200)}`,
  description: inertLine([author, ...labels].join(', '), 200),
  url,
});

export function registerQueueIssues(commands: Commands, api: Api, state: vscode.Memento): void {
  commands.add('queueIssues', async () => {
    const { facts, options } = await TaskForm.open(api, state, currentFolder());
    const folder = windowFolderIn(facts.root);
    const newest = await withCancel('Reading the issues', (signal) => api.issues({ folder, limit: LISTED }, signal));
    const search = newest.length < LISTED ? undefined : (text: string) => api.issues({ folder, search: text });
    if (!search && newest.every(({ task }) => task !== undefined))
      return void notify('Information', `${basename(facts.root)} has no open issue that lacks a task.`);
    const urls = await pickIssues(`Queue Issues of ${inertLine(basename(facts.root))}`, newest, search);
    if (urls.length === 0) return;
    const fields = (await repoConfigOf(facts.root)).defaults.pr === undefined ? await askAboutPullRequests(urls) : {};
    if (!fields) return;

    const source = { value: urls.map((issue) => ({ ...options, ...fields, issue })) };
    const tasks = await withFirstTimeSetUp(api, facts.root, () =>
      withSpinner('Queueing', () => api.submit({ folder, source })),
    );
    if (!tasks) return;
    warnOfWaits(tasks);
    sayDone(`Queued ${nameOf(tasks.filter(({ alreadyQueued }) => !alreadyQueued))}`);
  });
}

async function askAboutPullRequests(urls: readonly string[]): Promise<{ pr?: true } | undefined> {
  const items = [
    { label: '$(eye) Stop for My Review', fields: {} },
    {
      label: '$(git-pull-request-create) Open Pull Requests',
      description: 'and answer their checks and reviews',
      fields: { pr: true as const },
    },
  ];
  const title = `Queue ${count(urls.length, 'Issue')}`;
  return (await vscode.window.showQuickPick(items, { title, placeHolder: 'When a task is ready' }))?.fields;
}

/** `search` asks the forge, for a repository that has more issues than are listed. */
function pickIssues(
  title: string,
  newest: readonly IssueSummary[],
  search: ((text: string) => Promise<IssueSummary[]>) | undefined,
): Promise<string[]> {
  const box = vscode.window.createQuickPick<IssueItem>();
  const placeholder = 'Search by number, title, author or label, and tick the issues to queue';
  Object.assign(box, { title, placeholder, canSelectMany: true, matchOnDescription: true, ignoreFocusOut: true });
  const items = new Map<string, IssueItem>();
  let timer: NodeJS.Timeout | undefined;

  function show(issues: readonly IssueSummary[]): void {
    const fresh = issues.filter(({ url, task }) => task === undefined && !items.has(url));
    if (fresh.length === 0) return;
    for (const issue of fresh) items.set(issue.url, itemOf(issue));
    const { selectedItems } = box;
    box.items = [...items.values()];
    box.selectedItems = selectedItems;
  }

  async function searchFor(text: string): Promise<void> {
    box.busy = true;
    try {
      show((await search?.(text)) ?? []);
    } catch (error) {
      box.title = `${title}: ${inertLine(messageOf(error))}`;
    }
    box.busy = false;
  }

  box.onDidChangeValue((text) => {
    clearTimeout(timer);
    if (search && text.trim()) timer = setTimeout(() => void searchFor(text.trim().slice(0, 250)), TYPING_PAUSE_MS);
  });
  show(newest);
  box.show();
  return new Promise<string[]>((resolve) => {
    box.onDidAccept(() =>
      resolve((box.selectedItems.length > 0 ? box.selectedItems : box.activeItems).map(({ url }) => url)),
    );
    box.onDidHide(() => resolve([]));
  }).finally(() => {
    clearTimeout(timer);
    box.dispose();
  });
}
