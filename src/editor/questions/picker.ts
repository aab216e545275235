import * as vscode from 'vscode';
import { compareVersions } from '../../base/versions';
import type { Choice, Part, QuestionView } from '../../core/question/question';
import { inertLine } from '../inert-text';
import type { Sheet } from './answer-sheet';
import { commandLine, kindWords } from './wording';

/** A picker's `prompt`, a text that wraps, was a proposed API before this version. */
const HAS_PROMPT = compareVersions(vscode.version, '1.108') >= 0;

interface Item extends vscode.QuickPickItem {
  readonly does: { readonly label: string } | 'write' | 'skip';
}

/** Asks each part in turn. Gives nothing if the user leaves, or if `withdrawn` says that it was answered elsewhere. */
export async function pickAnswer(
  question: QuestionView,
  withdrawn: vscode.CancellationToken,
): Promise<Sheet | 'skip' | undefined> {
  const sheet: Choice[] = [];
  for (const [index, part] of question.parts.entries()) {
    const step = question.parts.length > 1 ? ` (${index + 1}/${question.parts.length})` : '';
    const choice = await pickChoice(
      question,
      part,
      `${kindWords[question.kind]}: ${inertLine(question.title, 60)}${step}`,
      withdrawn,
    );
    if (choice === undefined || choice === 'skip') return choice;
    sheet.push(choice);
  }
  return sheet;
}

async function pickChoice(
  { kind, step, detail }: QuestionView,
  part: Part,
  title: string,
  withdrawn: vscode.CancellationToken,
) {
  const asked = inertLine(part.text, 500);
  const writing = {
    permission: 'Deny, and Say Why…',
    plan: 'Ask for Changes…',
    question: 'Write an Answer…',
    dialog: 'Write an Answer…',
  }[kind];
  const items: Item[] = part.options.map(({ label, description }) => ({
    label: inertLine(label),
    description: description && inertLine(description, 300),
    does: { label },
  }));
  if (part.freeText) items.push({ label: `$(edit) ${writing}`, does: 'write' });
  if (step) items.push({ label: '$(debug-step-over) Skip This Step', does: 'skip' });

  // The picker can cover the thread, and its placeholder holds only a line.
  const whole = detail?.format === 'command' ? commandLine(detail.text) : asked;
  const wording = HAS_PROMPT ? { placeHolder: 'Your answer', prompt: whole } : { placeHolder: asked };
  const options = { ...wording, title, ignoreFocusOut: true, canPickMany: part.multiple };
  const isOnlyText = items.length === 1 && part.freeText;
  const picked = [(isOnlyText ? items : await vscode.window.showQuickPick(items, options, withdrawn)) ?? []].flat();
  if (picked.length === 0) return undefined;
  if (picked.some(({ does }) => does === 'skip')) return 'skip' as const;
  const labels = picked.flatMap(({ does }) => (typeof does === 'object' ? [does.label] : []));
  if (labels.length === picked.length) return { labels };
  const text = await vscode.window.showInputBox({ title, prompt: asked, ignoreFocusOut: true }, withdrawn);
  return text?.trim() ? { labels, text } : undefined;
}
