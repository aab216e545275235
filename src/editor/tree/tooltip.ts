import { basename } from 'node:path';
import { head } from '../../base/text';
import type { Usage } from '../../core/task/usage';
import type { TaskView } from '../../core/task/view';
import { inertMarkdown } from '../inert-text';
import { conflictWords, costWords, joined, sizeWords, standingAt } from './wording';

const basisWords = {
  reported: undefined,
  equivalent: 'what the API would have cost',
  priced: 'at the prices in your settings',
};

function spendWords(usage: Usage): string {
  const tokens = usage.inputTokens + usage.outputTokens;
  const cost = costWords(usage);
  return joined(
    cost,
    cost && usage.costBasis && basisWords[usage.costBasis],
    tokens > 0 && `${tokens.toLocaleString()} tokens`,
  );
}

/** Markdown that says what a task is doing and how Drover knows. */
export function tooltipAt(task: TaskView, nowMs: number): string {
  const { session } = task;
  const facts: [string, string | false | undefined][] = [
    ['Now', task.state === 'failed' ? `failed: ${task.detail ?? ''}` : standingAt(task, nowMs)],
    ['Evidence', session && joined(session.evidence, session.screenOnly && 'from the screen alone, with no hooks')],
    ['Warning', task.warning],
    ['Stale', task.stale && 'a task that it follows has changed since it started'],
    ...task.conflicts.map((conflict): [string, string] => [
      conflictWords(conflict),
      head(conflict.files.join(', '), 300),
    ]),
    ['Respawn', task.respawn && `cycle ${task.respawn.cycle}, ${task.respawn.phase}`],
    ['Agent', joined(task.agent, task.model ?? task.usage.model)],
    ['Context', session?.contextPercent !== undefined && `${Math.round(session.contextPercent)}% used`],
    ['Spent', spendWords(task.usage)],
    ['Changes', task.state !== 'review' && task.diff && sizeWords(task.diff)],
    ['Branch', task.branch !== null && `${task.branch}${task.base ? ` from ${task.base}` : ''}`],
    ['Task', joined(task.id, ...task.repos.map((repo) => basename(repo)))],
  ];
  const lines = facts.flatMap(([name, value]) =>
    value ? [`**${inertMarkdown(name)}:** ${inertMarkdown(head(value, 600))}`] : [],
  );
  const summary = task.summary ? ['---', inertMarkdown(head(task.summary, 600))] : [];
  return [`### ${inertMarkdown(task.title)}`, lines.join('  \n'), ...summary].join('\n\n');
}
