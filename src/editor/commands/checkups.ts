// Doctor and Pre-flight, which each end in a document of findings.
import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { followPreflight } from '../../api/follow-preflight';
import { shared } from '../../base/lanes';
import { oneLine, paragraphs } from '../../base/text';
import type { QuestionView } from '../../core/question/question';
import { findingsOf, type Finding } from '../../core/report/diagnosis';
import { verdictOf, type PreflightFinding, type PreflightProgress } from '../../core/report/preflight';
import { queueFinding } from '../../core/scheduling/dispatchers';
import type { ReadOnlyDocuments } from '../documents';
import { currentFolder } from '../folders';
import { codeBlock, inertMessage } from '../inert-text';
import { pickAnswer } from '../questions/picker';
import type { Commands } from './commands';
import { withCancel } from './dialogs';

const marks: Record<Finding['level'], string> = { ok: '✓', absent: '–', warning: '⚠', error: '✗' };

function documentOf(title: string, verdict: string, findings: readonly PreflightFinding[]): string {
  const sections = [...new Set(findings.map(({ subject }) => subject))].map((subject) => {
    const lines = findings
      .filter((finding) => finding.subject === subject)
      .flatMap(({ level, text, path, output }) => [
        `${marks[level]} ${oneLine(text, 600)}`,
        ...(path ? [`  ${oneLine(path, 600)}`] : []),
        ...(output ? [codeBlock(output, 'text')] : []),
      ]);
    return [`## ${oneLine(subject)}`, ...lines].join('\n');
  });
  return `${paragraphs(`# ${title}`, verdict, ...sections)}\n`;
}

export function registerCheckups(commands: Commands, api: Api, documents: ReadOnlyDocuments): void {
  const show = (key: string, title: string, verdict: string, findings: readonly PreflightFinding[]) =>
    vscode.window.showTextDocument(documents.write(key, `${title}.md`, documentOf(title, verdict, findings)));

  commands.add('doctor', async () => {
    const diagnosis = await withCancel('Checking agents and git', (signal) => api.doctor({}, signal));
    const findings = [...findingsOf(diagnosis), queueFinding(await api.queue())];
    const verdict = findings.some(({ level }) => level === 'error')
      ? `Drover cannot run a task until what is marked ${marks.error} is put right.`
      : "Drover is ready to run tasks. Run Pre-flight to try a repository's setup, check and logins.";
    await show('doctor', 'Drover Doctor', verdict, findings);
  });

  async function ask(question: QuestionView, gone: AbortSignal) {
    const withdrawn = new vscode.CancellationTokenSource();
    gone.addEventListener('abort', () => withdrawn.cancel());
    // A pre-flight's task is hidden, so no command can open its terminal.
    const sheet = await pickAnswer({ ...question, terminal: undefined }, withdrawn.token).finally(() =>
      withdrawn.dispose(),
    );
    return typeof sheet === 'object' ? [...sheet] : undefined;
  }

  /** A second click joins the first. */
  const underWay = new Map<string, Promise<void>>();

  async function preflight(folder: string, file: vscode.Uri | undefined): Promise<void> {
    const document = file && (await vscode.workspace.openTextDocument(file));
    const source = document && { text: document.getText(), name: basename(document.uri.path) };
    const options = { location: vscode.ProgressLocation.Notification, title: 'Pre-flight', cancellable: true };
    const result = await vscode.window.withProgress(options, (progress, token) => {
      const cancellation = new AbortController();
      token.onCancellationRequested(() => cancellation.abort());
      const report = ({ doing }: PreflightProgress) => progress.report({ message: inertMessage(doing) });
      return followPreflight(api, { folder, source }, { show: report, ask }, cancellation.signal);
    });
    await show('preflight', 'Drover Pre-flight', verdictOf(result), result.findings);
  }

  // A task file's lens gives its address, and the offer after a repository's first tasks gives the folder.
  commands.add('preflight', (target) => {
    const file = target instanceof vscode.Uri ? target : undefined;
    const folder = typeof target === 'string' ? target : currentFolder(file);
    return shared(underWay, `${folder} ${file?.toString() ?? ''}`, () => preflight(folder, file));
  });
}
