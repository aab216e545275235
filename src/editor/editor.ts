import { join } from 'node:path';
import type * as vscode from 'vscode';
import type { Api, Subscription } from '../api/api';
import { messageOf } from '../base/errors';
import { offerToChat } from './commands/chat';
import { registerCheckups } from './commands/checkups';
import { registerCommandLine } from './commands/command-line';
import { Commands } from './commands/commands';
import { showSettings } from './commands/dialogs';
import { registerQueue, registerServing } from './commands/queue';
import { registerSessions } from './commands/sessions';
import { registerSteering } from './commands/steering';
import { Targets } from './commands/targets';
import { walkthroughOpener } from './commands/walkthrough';
import { Drafts } from './compose/drafts';
import { registerNewTask } from './compose/new-task';
import { registerQueueIssues } from './compose/queue-issues';
import { ReadOnlyDocuments } from './documents';
import { showGrants } from './grants';
import { showNotifications } from './notifications';
import { registerPanels } from './panels/panels';
import { registerQuestions } from './questions/commands';
import { QuestionThreads } from './questions/threads';
import { registerReview } from './review/commands';
import { Diffs } from './review/diffs';
import { registerLanding } from './review/landing';
import { LineComments } from './review/line-comments';
import { registerOpinions } from './review/opinions';
import { registerPullRequests } from './review/pull-requests';
import { refreshAfterUserChanges } from './review/refreshing';
import { ReviewRound } from './review/round';
import { closeRemovedWorktrees, savingEditsFirst } from './review/unsaved-edits';
import { registerTaskFiles } from './task-files/commands';
import { Board } from './tree/board';
import { foldersInView, registerFiltering } from './tree/filtering';
import { showStatusBar, showTree } from './tree/view';

interface Manifest {
  readonly contributes: { readonly commands: readonly { readonly command: string; readonly title: string }[] };
}

/** Puts the window's parts together around an Api. */
export async function startEditor(
  context: vscode.ExtensionContext,
  engine: Api,
  log: vscode.LogOutputChannel,
): Promise<void> {
  const own = <Part extends Subscription>(part: Part): Part => {
    context.subscriptions.push(part);
    return part;
  };
  const api = savingEditsFirst(engine);
  const { extension, workspaceState, globalStorageUri } = context;
  const titleOf = (name: string) =>
    (extension.packageJSON as Manifest).contributes.commands.find(({ command }) => command === `drover.${name}`)
      ?.title ?? name;

  const board = own(new Board(api, log, { folders: foldersInView(workspaceState) }));
  const commands = new Commands(api, new Targets(api, board, titleOf), log, context.subscriptions);
  const documents = own(new ReadOnlyDocuments());
  const drafts = own(new Drafts(join(globalStorageUri.fsPath, 'drafts'), commands));
  const comments = own(new LineComments(api, commands, log));
  const diffs = own(new Diffs(api, engine, board, comments));
  const round = new ReviewRound(commands, board, diffs, context.workspaceState);
  const panels = registerPanels(context, api, log);

  own(closeRemovedWorktrees(api, board, (task) => diffs.close(task), log));
  own(showTree(commands, api, board));
  own(showGrants(commands, api, board));
  own(showStatusBar(board));
  own(showNotifications(api, board));
  own(registerFiltering(commands, api, board, workspaceState));
  own(registerTaskFiles(commands, api, drafts, context.workspaceState));
  registerNewTask(commands, api, drafts, workspaceState);
  registerQueueIssues(commands, api, workspaceState);
  registerQuestions(commands, api, board, own(new QuestionThreads(api, board, documents, log)));
  registerSessions(commands, api, (task, session) => panels.showTask(task, session));
  registerSteering(commands, api, board, drafts);
  registerQueue(commands, api);
  registerServing(commands, api, context);
  registerReview(commands, api, diffs, comments, round);
  registerLanding(commands, api, diffs, drafts, round);
  registerPullRequests(commands, api);
  registerOpinions(commands, api, comments, diffs, (task) => panels.showComparison(task));
  registerCheckups(commands, api, documents);
  offerToChat(context);
  commands.add('showReport', () => panels.showReport());
  commands.add('openSettings', showSettings(`@ext:${extension.id}`));
  commands.add('openWalkthrough', walkthroughOpener(`${extension.id}#start`));

  for (const chore of [registerCommandLine(commands, context), drafts.sweep()])
    chore.catch((error: unknown) => log.warn(messageOf(error)));
  await board.load();
  own(refreshAfterUserChanges(api, board, log));
}
