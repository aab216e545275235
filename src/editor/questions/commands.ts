import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import type { QuestionView } from '../../core/question/question';
import type { Commands } from '../commands/commands';
import { sayDone } from '../commands/dialogs';
import type { Board } from '../tree/board';
import { answerOf, isComplete, sendsItself, type Sheet, withOption, withText } from './answer-sheet';
import type { InlineQuestions } from './threads';
import { pickAnswer } from './picker';
import type { QuestionThread } from './thread';
import type { Move } from './wording';

export function registerQuestions(commands: Commands, api: Api, board: Board, inline: InlineQuestions): void {
  const ownerOf = (thread: unknown) => inline.all().find((shown) => shown.thread === thread);
  commands.targets.recognise((argument) => ownerOf(argument)?.question.task);

  const submit = (question: QuestionView, sheet: Sheet) =>
    api.answer({ question: question.id, answer: answerOf(sheet) });

  async function fillIn(shown: QuestionThread, sheet: Sheet): Promise<void> {
    shown.update({ sheet });
    if (isComplete(sheet) && sendsItself(shown.question.parts)) await submit(shown.question, sheet);
  }

  commands.add('chooseOption', async (id, chosen) => {
    const shown = inline.all().find(({ question }) => question.id === id);
    if (!shown) return sayDone('That question has been answered');
    const { question, sheet } = shown;
    const move = chosen as Move;
    if (typeof move === 'object') await fillIn(shown, withOption(sheet, question.parts, move.part, move.option));
    else if (move === 'submit') await submit(question, sheet);
    else if (move === 'skip') await api.skipStep({ task: question.task });
    else if (move === 'hold') await api.holdQuestion({ question: question.id }).then(inline.refresh);
    else await vscode.window.showTextDocument(inline.documentFor(question), { viewColumn: vscode.ViewColumn.Beside });
  });

  commands.add('replyToQuestion', async (reply) => {
    const { thread, text } = reply as vscode.CommentReply;
    const shown = ownerOf(thread);
    if (shown && text.trim()) await fillIn(shown, withText(shown.sheet, shown.question.parts, text));
  });

  /** The question or task that the user last went to. */
  let last: string | undefined;

  commands.add('nextWaiting', async (argument) => {
    await inline.refresh();
    const stops = [
      ...inline.all().map((shown) => ({ key: shown.question.id, task: shown.question.task, shown })),
      ...board
        .inGroup('needsYou')
        .flatMap(({ id }) => (inline.ofTask(id) ? [] : [{ key: id, task: id, shown: undefined }])),
    ];
    const named = commands.targets.idOf(argument);
    const stop =
      named === undefined
        ? stops[(stops.findIndex(({ key }) => key === last) + 1) % stops.length]
        : stops.find(({ task }) => task === named);
    if (!stop) return sayDone('Nothing is waiting for you');
    last = stop.key;
    if (stop.shown) await inline.reveal(stop.shown);
    else await vscode.commands.executeCommand('drover.showLog', stop.task);
  });

  commands.add('answerQuestion', async (...args) => {
    await inline.refresh();
    const inView = inline.all().filter(({ isInView }) => isInView);
    const atHand =
      args[0] === undefined ? (inView.find(({ question }) => question.id === last) ?? inView[0]) : ownerOf(args[0]);
    const question = atHand?.question ?? (await firstQuestionOf(args));
    if (!question) return;

    // The picker has room for one line. The thread has the whole command, diff or plan.
    const shown = atHand ?? inline.ofTask(question.task);
    if (shown) await inline.reveal(shown);
    else await vscode.window.showTextDocument(inline.documentFor(question));
    last = question.id;

    const withdrawn = new vscode.CancellationTokenSource();
    const watch = api.subscribe((event) => {
      if ((event.type === 'question.answered' || event.type === 'question.withdrawn') && event.question === question.id)
        withdrawn.cancel();
    });
    const answer = await pickAnswer(question, withdrawn.token).finally(() => watch.dispose());
    if (answer === 'skip') await api.skipStep({ task: question.task });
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
