import * as vscode from 'vscode';
import type { Api } from '../api/api';
import { notify, runs } from './commands/dialogs';
import { editorSetting } from './settings';
import type { Board } from './tree/board';
import { announcementOf, pullRequestAnnouncement } from './tree/overview';

/** How long events are gathered into one notification. A question that a rule answers meanwhile is never shown. */
const GATHER_MS = 3000;

/** The least time between two notifications: a little more than one stays on screen. */
const QUIET_MS = 20_000;

export function showNotifications(api: Api, board: Board): vscode.Disposable {
  const pending = new Set<string>();
  /** By task: what its pull requests have for the user. */
  const news = new Map<string, string[]>();
  let timer: NodeJS.Timeout | undefined;
  let quietUntilMs = 0;
  let toldNotices: readonly string[] | undefined;

  function announce(): void {
    const fresh = [...pending].flatMap((id) => board.task(id) ?? []);
    // A notification cannot be updated, so a new one about questions counts those that are still open too.
    const asking = fresh.some(({ questions }) => questions > 0) ? board.inGroup('needsYou') : [];
    const tasks = [...new Set([...fresh, ...asking])];
    pending.clear();
    timer = undefined;
    const setting = editorSetting('notifications');
    const withNews = [...news.keys()].flatMap((id) => board.task(id) ?? []);
    const announcements = [announcementOf(tasks, setting === 'all'), pullRequestAnnouncement(withNews, news)];
    news.clear();
    for (const announcement of setting === 'off' ? [] : announcements) {
      if (!announcement) continue;
      quietUntilMs = Date.now() + QUIET_MS;
      const { isWarning, message, actions } = announcement;
      const buttons = Object.entries(actions).map(([label, command]) => [label, runs(...command)] as const);
      void notify(isWarning ? 'Warning' : 'Information', message, Object.fromEntries(buttons));
    }
  }

  return vscode.Disposable.from(
    api.subscribe((event) => {
      const { type, task } = event;
      if (type === 'pr.notice') news.set(task, [...(news.get(task) ?? []), event.text]);
      else if (type === 'question.asked' || type === 'task.failed' || type === 'task.completed') pending.add(task);
      else return;
      timer ??= setTimeout(announce, Math.max(GATHER_MS, quietUntilMs - Date.now()));
    }),
    board.onChange(() => {
      if (!board.queue) return;
      const { notices } = board.queue;
      const fresh = notices.filter((notice) => !toldNotices?.includes(notice));
      if (fresh.length > 0 || !toldNotices) void showNotices(api, fresh);
      toldNotices = notices;
    }),
    { dispose: () => clearTimeout(timer) },
  );
}

/** Adds what was found while no window was open. An older engine has no such call. */
async function showNotices(api: Api, fresh: readonly string[]): Promise<void> {
  const kept = await api.takeNotices({ audience: 'editor' }).catch(() => []);
  for (const notice of new Set([...kept, ...fresh])) void notify('Warning', notice);
}
