import { setTimeout } from 'node:timers/promises';
import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { isServer } from '../../core/scheduling/dispatchers';
import { actionWords, isUnderWay } from '../../core/task/actions';
import type { Commands } from '../commands/commands';
import { setContext } from '../context-keys';
import type { Board } from './board';
import { filterWords, needsYouWords, overviewOf, stallReasons } from './overview';
import { TaskTreeProvider } from './provider';

/** How often the times in the rows move on. Redrawing a row closes its tooltip, so not every second. */
const CLOCK_MS = 5000;

/** The tree has no selection while it is redrawn, and no event marks the end of that, so a click polls for it. */
const REDRAW = { everyMs: 50, looks: 100 };

const UNTRUSTED = 'Tasks start once you trust this workspace.';

/** The sidebar: the tree, its badge and its messages. While it is hidden only the badge is kept up. */
export function showTree(commands: Commands, api: Api, board: Board): vscode.Disposable {
  const provider = new TaskTreeProvider(api, board);
  const view = vscode.window.createTreeView('drover.tasks', { treeDataProvider: provider, canSelectMany: true });
  let clock: NodeJS.Timeout | undefined;

  commands.add('openRow', async () => {
    for (let look = 0; look < REDRAW.looks && view.selection.length === 0; look++) await setTimeout(REDRAW.everyMs);
    const [node] = view.selection;
    if (node?.kind === 'more') await board.showMore(node.id);
    else if (node?.kind === 'candidates') await vscode.commands.executeCommand('drover.compareCandidates', node);
    else if (node && node.kind !== 'group') await vscode.commands.executeCommand('drover.showLog', node);
  });

  function updateClock(): void {
    const showsTime = () =>
      board
        .tasks()
        .some(({ state, startsAtMs }) => state === 'running' || state === 'waiting' || startsAtMs !== undefined);
    if (view.visible && showsTime()) clock ??= setInterval(() => provider.update([]), CLOCK_MS);
    else {
      clearInterval(clock);
      clock = undefined;
    }
  }

  function update(changed: readonly string[]): void {
    const needsYou = board.inGroup('needsYou').length;
    view.badge = needsYou > 0 ? { value: needsYou, tooltip: needsYouWords(needsYou) } : undefined;
    view.description = filterWords(board.filter);
    // An empty view has a welcome that says the same, and a message would hide it.
    const waitsForTrust =
      !vscode.workspace.isTrusted && !board.queue?.dispatching && board.inGroup('queued').length > 0;
    const filter = board.isFiltered ? [`Showing only ${filterWords({ ...board.filter, folders: [] })}.`] : [];
    const message = [...filter, ...(waitsForTrust ? [UNTRUSTED] : []), ...stallReasons(board.queue)].join(' ');
    view.message = board.isFiltered && board.groups().length === 0 ? undefined : message || undefined;
    setContext('view', board.isFiltered ? 'filtered' : 'empty');
    setContext('filtered', board.isFiltered);
    setContext('needsYou', needsYou > 0);
    setContext('inReview', board.matching('review').length > 0);
    setContext(
      'stoppable',
      board.tasks().some((task) => isUnderWay(task) || task.scripts),
    );
    setContext('paused', board.queue?.paused === true);
    setContext('served', board.queue?.dispatchers?.some((each) => isServer(each) && !each.untilEmpty) === true);
    setContext('held', Boolean(board.queue?.holds.length));
    setContext('actions', actionWords(board.tasks()));
    if (view.visible) provider.update(changed);
    updateClock();
  }

  return vscode.Disposable.from(
    board.onChange(update),
    view.onDidChangeVisibility(({ visible }) => {
      if (visible) provider.redraw();
      updateClock();
    }),
    { dispose: () => clearInterval(clock) },
    view,
    provider,
  );
}

export function showStatusBar(board: Board): vscode.Disposable {
  const item = vscode.window.createStatusBarItem('drover.status', vscode.StatusBarAlignment.Left);
  item.name = 'Drover';
  let shown = '';

  const listener = board.onChange(() => {
    const { needsYou, text, lines } = overviewOf(board);
    const tooltip = lines.join('\n');
    if (tooltip === shown) return;
    shown = item.tooltip = tooltip;
    item.text = `$(${needsYou > 0 ? 'bell-dot' : 'hubot'}) ${text || 'Drover'}`;
    item.accessibilityInformation = { label: lines.join(' '), role: 'button' };
    item.backgroundColor = needsYou > 0 ? new vscode.ThemeColor('statusBarItem.warningBackground') : undefined;
    item.command = needsYou > 0 ? 'drover.nextWaiting' : 'drover.tasks.focus';
    item.show();
  });
  return vscode.Disposable.from(listener, item);
}
