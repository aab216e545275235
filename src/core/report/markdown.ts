import { count, oneLine, paragraphs } from '../../base/text';
import { HOUR_MS } from '../../base/time';
import { pullRequestWords } from '../forge/wording';
import { candidateName } from '../opinions/wording';
import { deadlineText } from '../question/deadline-text';
import { sizeText } from '../review/review';
import { allows } from '../task/actions';
import { pendingConflicts } from '../task/view';
import {
  agentOf,
  flagsOf,
  formatCost,
  groupsOf,
  outcomeTitles,
  outOfReachWords,
  spendTable,
  type NextAction,
  type Report,
  type ReportedTask,
} from './report';

/** One line that Markdown can only show as it is: no link, image, HTML, emphasis or table cell. */
const literal = (text: string): string => oneLine(text, 400).replace(/[\\`*_[\]<>|~&]/g, '\\$&');

const table = (header: readonly string[], rows: readonly (readonly string[])[]): string =>
  [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.map(literal).join(' | ')} |`).join('\n');

const advice: Readonly<Record<NextAction, (id: string) => string>> = {
  answer: (id) => `answer it with \`drover answer ${id} TEXT\``,
  send: (id) => `tell it how to go on with \`drover send ${id} TEXT\``,
  resume: (id) => `go on with \`drover respawn ${id} resume\`, or end its cycles with \`drover respawn ${id} stop\``,
  review: (id) => `review it with \`drover diff ${id}\``,
  land: (id) => `land it with \`drover land ${id}\``,
  retry: (id) => `try again with \`drover retry ${id}\``,
  allow: (id) => `allow what was blocked, and go on, with \`drover allow-hosts ${id}\``,
  address: (id) => `send its pull request's feedback to the agent with \`drover pr --address ${id}\``,
  push: (id) => `push its later work with \`drover pr ${id}\``,
  compare: (id) => `compare the candidates with \`drover compare ${id}\`, and pick one`,
  browse: () => 'see its pull request',
  release: () => 'wait for the limit to reset',
  watch: (id) => `read its log with \`drover logs ${id}\``,
};

/** A retry runs the first prompt again, which is not the only way on from a failure. */
function adviceFor(task: ReportedTask, next: NextAction, all: readonly ReportedTask[]): string {
  const { id } = task;
  if (next === 'land' && all.some((other) => task.after.includes(other.id) && allows(other, 'land')))
    return `land it, and first what it follows, with \`drover land --with-predecessors ${id}\``;
  if (next !== 'retry') return advice[next](id);
  const others = [
    allows(task, 'sendFollowUp') && `say what to mend with \`drover send ${id} TEXT\``,
    allows(task, 'runCheck') && `check it again with \`drover check ${id}\``,
    task.failsOnBase && allows(task, 'landUnchecked') && `land it with \`drover land --no-check ${id}\``,
  ].filter(Boolean);
  return [others.join(', '), advice.retry(id)].filter(Boolean).join(', or ');
}

function item(task: ReportedTask, { toMs: nowMs, tasks }: Report): string {
  const { diff, conflicts } = task;
  const facts = [
    task.candidate ? candidateName(task) : agentOf(task),
    diff?.files && sizeText(diff, '-'),
    formatCost(task.usage),
    outOfReachWords(task) ?? (task.executor && `on ${task.executor}`),
    task.landed && 'landed',
    ...pullRequestWords(task),
    task.stale && 'a task that it follows has changed',
    conflicts.length > 0 && `conflicts with ${conflicts.map(({ title }) => title).join(', ')}`,
    task.conflictsPending && pendingConflicts(task),
  ].filter(Boolean);
  return [
    `- **${literal(task.title)}**${facts.length > 0 ? ` (${literal(facts.join(', '))})` : ''}`,
    task.note && `  - ${literal(task.note).replace(/^[#+=-]|(?<=^\d+)[.)]/, '\\$&')}`,
    ...(task.pullRequests ?? []).map(({ url }) => `  - ${literal(url)}`),
    task.deadline && `  - Unanswered, ${deadlineText(task.deadline, nowMs)}.`,
    ...flagsOf(task).map((flag) => `  - ${literal(flag)}`),
    task.warning && `  - ${literal(oneLine(task.warning, 300))}`,
    task.next && `  - Next: ${adviceFor(task, task.next, tasks)}.`,
  ]
    .filter(Boolean)
    .join('\n');
}

export function reportMarkdown(report: Report): string {
  const period = count(Number(((report.toMs - report.fromMs) / HOUR_MS).toFixed(2)), 'hour');
  const until = `${new Date(report.toMs).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
  const sections = groupsOf(report).map(
    ({ outcome, tasks }) =>
      `## ${outcomeTitles[outcome]} (${tasks.length})\n\n${tasks.map((task) => item(task, report)).join('\n')}`,
  );
  const { agents, days, all } = spendTable(report.spend);
  const rows = [...days, all].map(({ label, cells, total }) => [label, ...cells, total]);
  const blocks = [
    '# Drover report',
    `${count(report.tasks.length + report.omitted, 'task')} in the ${period} before ${until}.`,
    ...sections,
    report.omitted > 0 && `${count(report.omitted, 'more task')} not shown.`,
    days.length > 0 && `## Spend\n\n${table(['Day', ...agents, 'Total'], rows)}`,
  ];
  return `${paragraphs(...blocks)}\n`;
}
