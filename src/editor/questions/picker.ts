import * as vscode from 'vscode';
import { hasCode } from '../../base/errors';
import { compareVersions } from '../../base/versions';
import { effectOf, readChoice } from '../../core/question/answers';
import { deadlineText } from '../../core/question/deadline-text';
import { nearestLabel } from '../../core/question/near-miss';
import type { Choice, Part, QuestionView } from '../../core/question/question';
import { separator } from '../commands/dialogs';
import { inertLine } from '../inert-text';
import type { Sheet } from '../../core/question/answer-sheet';
import { commandLine, kindWords } from './wording';

/** A picker's `prompt`, a text that wraps, was a proposed API before this version. */
const HAS_PROMPT = compareVersions(vscode.version, '1.108') >= 0;

const placeholders: Record<QuestionView['kind'], string> = {
  permission: 'Choose, or type a reason to deny it',
  plan: 'Choose, or type what to change',
  question: 'Your answer',
  dialog: 'Your answer',
};

/** What a row does in place of answering. */
type Aside = 'skip' | 'terminal';

interface Item extends vscode.QuickPickItem {
  /** What picking it on purpose gives. A row without it stands for the typed text. */
  readonly gives?: Choice | Aside;
}

/** Asks each part in turn. Gives nothing if the user leaves, or if `withdrawn` says that it was answered elsewhere. */
export async function pickAnswer(
  question: QuestionView,
  withdrawn: vscode.CancellationToken,
): Promise<Sheet | Aside | undefined> {
  const sheet: Choice[] = [];
  const deadline = question.deadline ? ` · ${deadlineText(question.deadline, Date.now())}` : '';
  for (const [index, part] of question.parts.entries()) {
    const step = question.parts.length > 1 ? ` (${index + 1}/${question.parts.length})` : '';
    const title = `${kindWords[question.kind]}: ${inertLine(question.title, 60)}${step}${deadline}`;
    const choice = await pickChoice(question, part, title, withdrawn);
    if (typeof choice !== 'object') return choice;
    sheet.push(choice);
  }
  return sheet;
}

function pickChoice(question: QuestionView, part: Part, title: string, withdrawn: vscode.CancellationToken) {
  const { kind, step, detail } = question;
  const rows: Item[] = part.options.map(({ label, description }) => ({
    label: inertLine(label),
    description: description && inertLine(description, 300),
    gives: { labels: [label] },
  }));
  // Enter in the empty box takes the first row, which must not be the one that skips.
  if (rows.length === 0) rows.push({ label: '$(edit) Type your answer above' });
  if (question.terminal)
    rows.push({ label: 'Open in Terminal', iconPath: new vscode.ThemeIcon('terminal'), gives: 'terminal' });
  if (step) rows.push({ label: 'Skip This Step', iconPath: new vscode.ThemeIcon('debug-step-over'), gives: 'skip' });

  const box = vscode.window.createQuickPick<Item>();
  const asked = inertLine(part.text, 500);
  Object.assign(box, { title, ignoreFocusOut: true, canSelectMany: part.multiple });
  box.placeholder = HAS_PROMPT ? placeholders[kind] : asked;
  // The picker can cover the thread, and its placeholder holds only a line.
  if (HAS_PROMPT) Object.assign(box, { prompt: detail?.format === 'command' ? commandLine(detail.text) : asked });
  const show = (items: Item[]) => (box.items = items.map((item) => ({ ...item, alwaysShow: true })));
  show(rows);
  if (!part.multiple) box.onDidChangeValue((text) => show(text.trim() ? rowsUnder(text, question, part, rows) : rows));

  function accepted(): Choice | Aside | undefined {
    const picked = box.selectedItems.flatMap(({ gives }) => gives ?? []);
    const aside = picked.find((each) => typeof each === 'string');
    if (aside) return aside;
    const choices = picked.filter((each) => typeof each !== 'string');
    const typed = readTyped(question, part, box.value);
    if (!part.multiple) return choices[0] ?? typed;
    if (box.value.trim() && !typed) return undefined;
    const labels = [...new Set([...choices, typed].flatMap((choice) => choice?.labels ?? []))];
    return labels.length > 0 || typed ? { labels, text: typed?.text } : undefined;
  }

  const cancellation = withdrawn.onCancellationRequested(() => box.hide());
  return new Promise<Choice | Aside | undefined>((resolve) => {
    box.onDidAccept(() => {
      const answer = accepted();
      if (answer) resolve(answer);
    });
    box.onDidHide(() => resolve(undefined));
    if (withdrawn.isCancellationRequested) resolve(undefined);
    else box.show();
  }).finally(() => {
    cancellation.dispose();
    box.dispose();
  });
}

/** Typed text means what it would on the command line. Nothing if it is no answer to this part. */
function readTyped(question: QuestionView, part: Part, text: string): Choice | undefined {
  try {
    return readChoice(question, part, text);
  } catch (error) {
    if (hasCode(error, 'invalid_answer')) return undefined;
    throw error;
  }
}

/** The list while there is text in the box: first what Enter does with that text, then the choices. */
function rowsUnder(text: string, question: QuestionView, part: Part, rows: readonly Item[]): Item[] {
  const typed = readTyped(question, part, text);
  const labels = part.options.map(({ label }) => label);
  const isNearMiss = !typed && part.freeText;
  const problem = isNearMiss ? `did you mean "${nearestLabel(text, labels)}"?` : 'not one of the choices';
  const first: Item = {
    label: inertLine(text, 2000),
    description: inertLine(typed ? effectOf(question, typed).will : problem),
    iconPath: new vscode.ThemeIcon(typed ? 'reply' : 'warning'),
  };
  const asReason: Item[] = isNearMiss ? [{ label: 'Refuse, with these words', gives: { labels: [], text } }] : [];
  return [
    first,
    // VS Code reports a row by its index. After a quick Enter that index is from the list before this one, where the
    // text was only a filter, so no choice may have such an index here.
    ...rows.slice(1).map(() => separator('')),
    // VS Code puts a label that matches the text first, under Enter. It does not match descriptions.
    ...[...rows, ...asReason]
      .filter(({ gives }) => gives)
      .map(({ label, gives }) => ({ label: '$(circle-large-outline)', description: label, gives })),
  ];
}
