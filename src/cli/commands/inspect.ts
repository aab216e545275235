import type { Command } from 'commander';
import { formatDuration, oneLine } from '../../base/text';
import { commentStandings } from '../../core/forge/wording';
import { flagsOf, formatCost } from '../../core/report/report';
import { dispatchersText } from '../../core/scheduling/dispatchers';
import { stepText } from '../../core/task/spec';
import type { TaskState } from '../../core/task/task';
import type { TaskDetail } from '../../core/task/view';
import {
  allOption,
  foldersFor,
  jsonOption,
  stateOption,
  taskArgument,
  wholeNumber,
  type JsonOption,
} from '../arguments';
import { refreshReview, tellIfStalled, withApi } from '../engine';
import { indented, print, printJson, printTable, tell, type Line, type Styled } from '../output';
import { questionText, stateOf, statusText, taskRows, timeOf } from '../wording';
import { findingsOf, printFindings } from './opinions';

interface ListOptions extends JsonOption {
  readonly all?: boolean;
  readonly state?: TaskState[];
  readonly archived?: boolean;
  readonly search?: string;
  readonly limit?: number;
}

const list = (options: ListOptions) =>
  withApi(async (api) => {
    const { state: states, search, limit } = options;
    const shelves = options.archived ? (['none', 'archived', 'removed'] as const) : (['none'] as const);
    const folders = foldersFor(options);
    if (states && !states.includes('review')) await refreshReview(api);
    const tasks = await api.list({ folders, states, search, limit, shelves: [...shelves] });
    if (options.json) printJson(tasks);
    else if (tasks.length === 0) tell(folders ? 'No tasks in this repository. --all shows the others.' : 'No tasks.');
    else printTable([['ID', 'STATE', 'FOR', 'TITLE'].map((name): Styled => [name, 'bold']), ...taskRows(tasks)]);
    const queue = await api.queue();
    if (queue.dispatching && !options.json) tell(dispatchersText(queue));
    await tellIfStalled(api, tasks);
  });

function printSection(title: string, text: string | undefined): void {
  if (text) print('\n', [title, 'bold'], `\n${indented(text)}`);
}

function printTask(task: TaskDetail): void {
  const facts = Object.entries({
    Id: task.id,
    State: stateOf(task),
    Standing: statusText(task),
    Agent: [task.agent, task.model].filter(Boolean).join(', '),
    Reviewer: [task.spec.reviewer?.agent, task.opinion?.summary].filter(Boolean).join(': '),
    Executor: task.executor,
    Sandbox: task.sandboxed ? 'on' : undefined,
    Attempts: String(task.attempts),
    Cost: formatCost(task.usage),
    Repository: task.repos.join(', '),
    Base: task.base,
    Branch: task.branch,
    Issue: task.issue,
    'Pull request': task.pullRequests?.map(({ url }) => oneLine(url, 500)).join(', '),
    Worktree: task.worktree,
    Folder: task.spec.cwd,
    After: task.after.join(', '),
    'Queued by': task.parent,
    Subtasks: task.subtasks?.join(', '),
    Candidates: task.candidate?.of.join(', '),
  });
  print([oneLine(task.title, 500), 'bold']);
  printTable(facts.flatMap(([name, value]): Line[] => (value ? [[[name, 'dim'], value]] : [])));

  const steps = task.spec.steps.map((step, index) => {
    const result = task.results.find((each) => each.index === index);
    const outcome = result ? ` (${result.outcome}, ${formatDuration(result.durationMs)})` : '';
    return `${index + 1}. ${step.kind}: ${oneLine(step.name ?? stepText(step))}${outcome}`;
  });
  printSection('Steps', steps.join('\n'));
  printSection('Sessions', task.sessions.map(({ id, kind, label }) => `${id}  ${kind}: ${oneLine(label)}`).join('\n'));
  printSection('Conflicts', task.conflicts.map(({ title, files }) => `${title}: ${files.join(', ')}`).join('\n'));
  printSection(
    'Look first',
    flagsOf({ ...task, assumptions: [] })
      .concat(task.warning ?? [])
      .join('\n'),
  );
  const comments = (task.pullRequestComments ?? []).map(
    ({ author, place, standing, text }) =>
      `${oneLine(`${author}${place ? ` on ${place}` : ''}`, 300)} (${commentStandings[standing]}): ${oneLine(text, 1000)}`,
  );
  printSection('Comments on the pull request', comments.join('\n'));
  printSection('Assumptions', task.assumptions.join('\n'));
  printSection('Description', task.description);
  if (task.summary?.trim() !== task.description)
    printSection(task.description ? 'Last reply' : 'Summary', task.summary);
}

const show = (id: string, { json }: JsonOption) =>
  withApi(async (api) => {
    await refreshReview(api);
    const task = await api.get({ task: id });
    if (json) return printJson(task);
    printTask(task);
    const findings = task.opinion ? await findingsOf(api, task.id) : [];
    if (findings.length > 0) print('\n', ['Findings', 'bold']);
    printFindings(findings);
    for (const question of await api.questions({ task: task.id })) {
      print('\n', ['Needs you', 'yellow'], `\n${questionText(question)}`);
    }
    if (task.state === 'review') await tellIfStalled(api, [task]);
  });

const timeline = (task: string, { json, limit }: JsonOption & { limit?: number }) =>
  withApi(async (api) => {
    const entries = await api.timeline({ task, limit });
    if (json) return printJson(entries);
    printTable(entries.map(({ atMs, kind, text }) => [[timeOf(atMs), 'dim'], kind, oneLine(text, 500)]));
  });

export function addInspectCommands(program: Command): void {
  program
    .command('list')
    .description("list this repository's tasks, the latest change first")
    .addOption(allOption())
    .addOption(stateOption('only these states, with commas between'))
    .option('--search <text>', 'only titles that hold this text')
    .option('--archived', 'archived and removed tasks too')
    .option('--limit <n>', 'at most this many', wholeNumber)
    .addOption(jsonOption())
    .action(list);

  program
    .command('show')
    .description("show a task's state, steps, sessions, description and last reply")
    .addArgument(taskArgument())
    .addOption(jsonOption())
    .action(show);

  program
    .command('timeline')
    .description('show what happened in a task, and the reason for each automatic decision')
    .addArgument(taskArgument())
    .option('--limit <n>', 'only the latest entries (default: 1000)', wholeNumber)
    .addOption(jsonOption())
    .action(timeline);
}
