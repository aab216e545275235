import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { oneLine } from '../../base/text';
import { type Finding, findingsOf } from '../../core/report/diagnosis';
import type { ReadOnlyDocuments } from '../documents';
import type { Commands } from './commands';
import { withCancel } from './dialogs';

const marks: Record<Finding['level'], string> = { ok: '✓', absent: '–', warning: '⚠', error: '✗' };

export function registerDoctor(commands: Commands, api: Api, documents: ReadOnlyDocuments): void {
  commands.add('doctor', async () => {
    const findings = findingsOf(await withCancel('Checking agents and git', (signal) => api.doctor({}, signal)));
    const verdict = findings.some(({ level }) => level === 'error')
      ? `Drover cannot run a task until what is marked ${marks.error} is put right.`
      : 'Drover is ready to run tasks.';
    const sections = [...new Set(findings.map(({ subject }) => subject))].map((subject) => {
      const lines = findings
        .filter((finding) => finding.subject === subject)
        .flatMap(({ level, text, path }) => [
          `${marks[level]} ${oneLine(text, 600)}`,
          ...(path ? [`  ${oneLine(path, 600)}`] : []),
        ]);
      return [`## ${oneLine(subject)}`, ...lines].join('\n');
    });
    const text = `${['# Drover Doctor', verdict, ...sections].join('\n\n')}\n`;
    await vscode.window.showTextDocument(documents.write('doctor', 'Drover Doctor.md', text));
  });
}
