import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import { decides } from '../../core/question/answers';
import type { QuestionView } from '../../core/question/question';
import type { Commands } from '../commands/commands';
import { sayDone } from '../commands/dialogs';
import type { Board } from '../tree/board';
import { answerOf, isComplete, sendsItself, withOption, withText, type Sheet } from '../../core/question/answer-sheet';
import { pickAnswer } from './picker';
import type { QuestionThread, QuestionThreads } from './threads';
import type { ThreadAction } from './wording';

export function registerQuestions(commands: Commands, api: Api, board: Board, threads: QuestionThreads): void {
  const ownerOf = (thread: unknown) => threads.all().find((shown) => shown.thread === thread);
  commands.targets.recognise((argument) => ownerOf(argument)?.question.task);

  /** A second click can come before the question has left the screen. */
  const answered = new Set<string>();

  async function submit({ id }: QuestionView, sheet: Sheet): Promise<void> {
    if (answered.has(id)) return;
    answered.add(id);
    await api.answer({ question: id, answer: answerOf(sheet) }).catch((error: unknown) => {
      answered.delete(id);
      throw error;
    });
  }

  const showTerminal = ({ task, terminal }: QuestionView) =>
    vscode.commands.executeCommand('drover.openInTerminal', task, terminal);

  async function fillIn(shown: QuestionThread, sheet: Sheet): Promise<void> {
    shown.update({ sheet });
    if (isComplete(sheet) && sendsItself(shown.question.parts)) await submit(shown.question, sheet);
  }

  commands.add('chooseOption', async (id, chosen) => {
    const shown = threads.all().find(({ question }) => question.id === id);
    if (!shown) return sayDone('That question has been answered');
    const { question, sheet } = shown;
    const action = chosen as ThreadAction;
    if (typeof action === 'object') await fillIn(shown, withOption(sheet, question.parts, action.part, action.option));
    else if (action === 'submit') await submit(question, sheet);
    else if (action === 'skip') await api.skipStep({ task: question.task });
    else if (action === 'terminal') await showTerminal(question);
    else if (action === 'hold') await api.holdQuestion({ question: question.id }).then(threads.refresh);
    else await vscode.window.showTextDocument(threads.documentFor(question), { viewColumn: vscode.ViewColumn.Beside });
  });

  commands.add('replyToQuestion', async (reply) => {
    const { thread, text } = reply as vscode.CommentReply;
    const shown = ownerOf(thread);
    if (!shown || !text.trim()) return;
    const { question, sheet } = shown;
    // As a string it is read like any typed answer, so that "yes" does not refuse with "yes" as the reason.
    if (decides(question)) await api.answer({ question: question.id, answer: text });
    else await fillIn(shown, withText(sheet, question.parts, text));
  });

  /** The question or task that the user last went to. */
  let last: string | undefined;

  commands.add('nextWaiting', async (argument) => {
    await threads.refresh();
    const stops = [
      ...threads.all().map((shown) => ({ key: shown.question.id, task: shown.question.task, shown })),
      ...board
        .inGroup('needsYou')
        .flatMap(({ id }) => (threads.ofTask(id) ? [] : [{ key: id, task: id, shown: undefined }])),
    ];
    const named = commands.targets.idOf(argument);
    const stop =
      named === undefined
        ? stops[(stops.findIndex(({ key }) => key === last) + 1) % stops.length]
        : stops.find(({ task }) => task === named);
    if (!stop) return sayDone('Nothing is waiting for you');
    last = stop.key;
    if (stop.shown) await threads.reveal(stop.shown);
    else await vscode.commands.executeCommand('drover.showLog', stop.task);
  });

  commands.add('answerQuestion', async (...args) => {
    await threads.refresh();
    const inView = threads.all().filter(({ isInView }) => isInView);
    const current =
      args[0] === undefined ? (inView.find(({ question }) => question.id === last) ?? inView[0]) : ownerOf(args[0]);
    const question = current?.question ?? (await firstQuestionOf(args));
    if (!question) return;

    // The picker has room for one line. The thread has the whole command, diff or plan.
    const shown = current ?? threads.ofTask(question.task);
    if (shown) await threads.reveal(shown);
    else await vscode.window.showTextDocument(threads.documentFor(question));
    last = question.id;

    const withdrawn = new vscode.CancellationTokenSource();
    const watch = api.subscribe((event) => {
      if ((event.type === 'question.answered' || event.type === 'question.withdrawn') && event.question === question.id)
        withdrawn.cancel();
    });
    const answer = await pickAnswer(question, withdrawn.token).finally(() => watch.dispose());
    if (answer === 'skip') await api.skipStep({ task: question.task });
    else if (answer === 'terminal') await showTerminal(question);
    else if (answer) await submit(question, answer);
  });

  async function firstQuestionOf(args: readonly unknown[]): Promise<QuestionView | undefined> {
    const [task] = await commands.targets.tasks('answerQuestion', args, false);
    if (!task) return undefined;
    const [question] = await api.questions({ task: task.id });
    if (!question) throw new DroverError('no_question', `"${task.title}" has no open question.`);
    return question;
  }
}
