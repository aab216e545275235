import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { DroverError, hasCode, messageOf } from '../../base/errors';
import type { TaskAction } from '../../core/task/actions';
import type { TaskView } from '../../core/task/view';
import { notify, runs, showSettings, withCancel, type Buttons } from './dialogs';
import { eachInTurn } from './each-in-turn';
import type { Targets } from './targets';

/** Registers commands. Each finds its own target, and each error is shown with buttons that may mend it. */
export class Commands {
  constructor(
    private readonly api: Api,
    readonly targets: Targets,
    private readonly log: vscode.LogOutputChannel,
    private readonly subscriptions: vscode.ExtensionContext['subscriptions'],
  ) {}

  add(name: string, run: (...args: unknown[]) => unknown): void {
    this.subscriptions.push(vscode.commands.registerCommand(`drover.${name}`, this.guarded(name, run)));
  }

  /** Also for work that a command leaves to a button, whose errors are shown as the command's are. */
  guarded(name: string, run: (...args: unknown[]) => unknown): (...args: unknown[]) => Promise<void> {
    const guarded = async (...args: unknown[]): Promise<void> => {
      try {
        await run(...args);
      } catch (error) {
        this.#report(name, error, () => guarded(...args));
      }
    };
    return guarded;
  }

  /** A command on one task, and on one of its sessions if the caller names one. */
  forTask(action: TaskAction, run: (task: TaskView, session?: string) => unknown): void {
    this.add(action, async (...args) => {
      const [task] = await this.targets.tasks(action, args, false);
      if (task) await run(task, sessionIn(args));
    });
  }

  /** A command on all of the tree's selection at once. */
  forTasks(action: TaskAction, run: (tasks: readonly TaskView[]) => unknown): void {
    this.add(action, async (...args) => {
      const tasks = await this.targets.tasks(action, args, true);
      if (tasks.length > 0) await run(tasks);
    });
  }

  /** A command on each selected task in turn. */
  forEachTask(action: TaskAction, run: (task: string) => Promise<unknown>): void {
    this.forTasks(action, (tasks) => eachInTurn(tasks, run));
  }

  /** The notification is not awaited: it can stay for ever, and a caller of the command should not wait on it. */
  #report(name: string, error: unknown, retry: () => Promise<void>): void {
    if (hasCode(error, 'cancelled')) return;
    if (error instanceof DroverError) this.log.warn(`${name}: ${error.message}`);
    else this.log.error(`${name}:`, error);
    notify('Error', messageOf(error), remediesFor(this.api, error, retry)).catch((next: unknown) =>
      this.#report(name, next, retry),
    );
  }
}

/** The session that a command was called on: its second argument, or the row's own. */
export function sessionIn([first, second]: readonly unknown[]): string | undefined {
  if (typeof second === 'string') return second;
  const session = typeof first === 'object' && first !== null && 'session' in first ? first.session : undefined;
  return typeof session === 'string' ? session : undefined;
}

/** Buttons for an error. One that repairs the cause goes on to run the command again. */
function remediesFor(api: Api, error: unknown, retry: () => Promise<void>): Buttons {
  if (!(error instanceof DroverError)) return { 'Show Output': runs('drover.showOutput') };
  const { code, data } = error;
  switch (code) {
    case 'untrusted_workspace':
      return { 'Manage Workspace Trust': runs('workbench.trust.manage') };
    case 'no_folder':
      return { 'Open Folder': runs('vscode.openFolder') };
    case 'not_a_repository':
      if (data.worktrees) return { 'Open Folder': runs('vscode.openFolder') };
      return { 'Initialize Repository': runs('git.init'), 'Open Folder': runs('vscode.openFolder') };
    case 'no_commits':
      return { 'Open Source Control': runs('workbench.view.scm') };
    case 'git_missing':
    case 'git_too_old':
      return { 'Run Doctor': runs('drover.doctor') };
    case 'agent_missing':
      return {
        'Set Its Path': showSettings('drover.agentPaths'),
        'Run Doctor': runs('drover.doctor'),
      };
    case 'dubious_ownership':
      return { 'Trust This Repository': () => api.trustRepository({ path: String(data.path) }).then(retry) };
    case 'workspace_reuse_unsafe':
      return {
        'Repair Workspace': () =>
          withCancel('Repairing the workspace', (signal) =>
            api.repairWorkspace({ task: String(data.task) }, signal),
          ).then(retry),
      };
    case 'repository_moved':
      return {
        async 'Locate Repository…'() {
          const from = String(data.path);
          const [folder] =
            (await vscode.window.showOpenDialog({
              title: `Where is ${from} now?`,
              canSelectFolders: true,
              canSelectFiles: false,
            })) ?? [];
          if (folder) await api.relocateRepository({ from, to: folder.fsPath }).then(retry);
        },
      };
    case 'workspace_preparing':
      return { 'Try Again': retry };
    default:
      return { 'Show Output': runs('drover.showOutput') };
  }
}
