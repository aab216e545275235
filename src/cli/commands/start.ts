import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Option, type Command } from 'commander';
import type { Api } from '../../api/api';
import { count, oneLine } from '../../base/text';
import { isProposed } from '../../core/report/report';
import { allows } from '../../core/task/actions';
import { permissionModes, priorities } from '../../core/task/spec';
import type { TaskView } from '../../core/task/view';
import { jsonOption, readSource, textFrom, wholeNumber, type JsonOption } from '../arguments';
import { isSomeoneThere } from '../ask';
import { refreshReview, tellIfStalled, withApi } from '../engine';
import { EXIT, interrupted, unlessInterrupted } from '../exit';
import { follow, isUnderWay, type Followed } from '../follow';
import { aligned, indented, print, printJson, printTable, render, tell } from '../output';
import { taskRow, taskRows, warningsOf } from '../wording';
import { tasksToRejoin } from './run-again';
import { offerSetUp } from './set-up';

const MAX_LEFT_SHOWN = 20;

/** The most that one list of issues holds. */
const MAX_ISSUES = 1000;

/** One candidate that got through is enough for them all. */
function failuresAmong(tasks: readonly TaskView[]): TaskView[] {
  const through = new Set(tasks.flatMap(({ id, state }) => (state === 'review' || state === 'done' ? id : [])));
  return tasks.filter(({ id, candidate }) => !(candidate?.of ?? [id]).some((each) => through.has(each)));
}

/** `get` would also send each task's prompts and commands. An engine of 0.1.0 knows no `ids`. */
async function viewsOf(api: Api, ids: string[]): Promise<TaskView[]> {
  if ((await api.queue()).dispatchers) return api.list({ ids, rescan: false });
  return Promise.all(ids.map((task) => api.get({ task })));
}

function followedTasks(api: Api, submitted: readonly TaskView[]): Followed {
  const ids = new Set(submitted.map(({ id }) => id));
  return {
    async read() {
      const known = await viewsOf(api, [...ids]);
      const added = known.flatMap(({ subtasks = [] }) => subtasks.filter((id) => !ids.has(id)));
      for (const id of added) ids.add(id);
      return added.length > 0 ? [...known, ...(await viewsOf(api, added))] : known;
    },
    ids,
    isOver: (tasks) => !tasks.some(isUnderWay),
  };
}

/** Where the deadline that these tasks ask for would not hold. */
function tellOfWaits(tasks: readonly TaskView[]): void {
  for (const text of new Set(tasks.flatMap(({ mayWait = [], warning = [] }) => mayWait.concat(warning)))) tell(text);
}

function tellOfLiveIssues(tasks: readonly TaskView[]): void {
  for (const { id, issue = '', alreadyQueued } of tasks)
    if (alreadyQueued) tell(`${issue} has the task ${id} already, so it was not queued again.`);
}

function tellOfFailures(tasks: readonly TaskView[]): void {
  for (const row of aligned(failuresAmong(tasks).map(taskRow))) tell(render(row));
}

async function printResults(api: Api, ended: readonly TaskView[]): Promise<void> {
  // The forecast follows the end of the last task, so its conflicts are not known yet.
  await refreshReview(api);
  const tasks = await viewsOf(
    api,
    ended.map(({ id }) => id),
  );
  print();
  printTable(taskRows(tasks));
  const inReview = tasks.filter(({ state }) => state === 'review');
  for (const task of inReview) {
    const warnings = warningsOf(task.assumed ? await api.get({ task: task.id }) : task).join('\n');
    if (warnings) print(`\n${task.id} ${oneLine(task.title, 80)}\n`, [indented(warnings), 'yellow']);
  }
  const open = inReview.filter(({ candidate }) => candidate?.choice === 'open');
  for (const first of new Set(open.map(({ candidate }) => candidate?.of[0] ?? '')))
    print([
      `\nCompare the candidates with \`drover compare ${first}\`, and choose one with \`drover pick ID\`.`,
      'dim',
    ]);
  const toLand = inReview.filter((task) => !isProposed(task) && !open.includes(task));
  const id = toLand.length > 1 ? 'ID' : toLand[0]?.id;
  if (inReview.some(isProposed))
    print(['\nPull requests are watched while the editor is open or `drover serve` runs.', 'dim']);
  const ending = toLand.some((task) => allows(task, 'land')) ? 'land with `drover land' : 'end with `drover done';
  if (id) print([`\nReview with \`drover diff ${id}\`, and ${ending} ${id}\`.`, 'dim']);
}

/** This command starts every queued task while it runs, so it may have begun some that others added meanwhile. */
async function tellWhatIsLeft(api: Api): Promise<void> {
  const { dispatching, dispatchers } = await api.queue();
  if (dispatchers?.some(({ pid }) => pid !== process.pid) ?? dispatching) return;
  const tasks = await api.list({ states: ['running', 'queued'], rescan: false });
  const left = tasks.filter((task) => isUnderWay(task) && !task.interactive);
  if (left.length === 0) return;
  tell(`This leaves ${count(left.length, 'other task')} unfinished, which \`drover serve --detach\` would move on:`);
  for (const row of aligned(left.slice(0, MAX_LEFT_SHOWN).map(taskRow))) tell(render(row));
}

async function run(file: string, options: JsonOption & { concurrency?: number }): Promise<void> {
  const source = await unlessInterrupted(readSource(file));
  let submitted: readonly TaskView[] = [];
  try {
    const tasks = await withApi(async (api) => {
      await offerSetUp(api, file !== '-' && !options.json);
      const rejoined = file !== '-' && !options.json && isSomeoneThere() && (await tasksToRejoin(api, source));
      let accept: () => void = () => undefined;
      const accepted = new Promise<void>((resolve) => (accept = resolve));
      const submit = async () => {
        submitted = rejoined || (await api.submit({ folder: process.cwd(), source, concurrency: options.concurrency }));
        tellOfLiveIssues(submitted);
        tellOfWaits(submitted);
        accept();
        return followedTasks(api, submitted);
      };
      const following = follow(api, submit, options);
      // Dispatching begins only now, so that a bad file starts nothing that was queued before.
      await Promise.race([accepted, following]);
      const ended = await withApi(() => following, { kind: 'run' });
      if (options.json) tellOfFailures(ended);
      else await printResults(api, ended);
      await tellWhatIsLeft(api);
      return ended;
    });
    process.exitCode = failuresAmong(tasks).length === 0 ? EXIT.ok : EXIT.failed;
  } finally {
    if (interrupted.aborted && submitted.length > 0)
      tell(
        'Detached. Agents finish their turns; the tasks move on while the editor or `drover serve` is running. `drover list` shows them.',
      );
  }
}

/** What is not found from here is left for the engine to find from the top of the repository. */
const nearestFolder = (path: string) => (existsSync(path) ? resolve(path) : path);

const collect = (value: string, earlier: readonly string[] = []) => [...earlier, value];

interface AddOptions extends JsonOption {
  readonly draft?: boolean;
  readonly issue?: string;
  readonly label?: string[];
}

/** Every option but `json`, `draft` and `label` is a field of a task file, under its own name. */
async function add(words: string[], { json, draft, label, ...fields }: AddOptions, command: Command): Promise<void> {
  if (words.length === 0 && fields.issue === undefined && !label)
    command.error("error: missing required argument 'prompt', or --issue or --label");
  const prompt = words.length > 0 ? await unlessInterrupted(textFrom(words)) : undefined;
  await withApi(async (api) => {
    await offerSetUp(api, words[0] !== '-' && !json);
    const folder = process.cwd();
    const labelled = label && (await api.issues({ folder, labels: label, limit: MAX_ISSUES }, interrupted));
    // The oldest first, which is the order in which they then start.
    const fresh = labelled?.filter(({ task }) => task === undefined).reverse();
    if (labelled && fresh?.length !== labelled.length)
      tell(`Left out ${count(labelled.length - (fresh?.length ?? 0), 'issue')} with a task already.`);
    if (labelled?.length === 0) tell(`No open issue has the label "${oneLine(label?.join('" and "') ?? '')}".`);
    if (fresh?.length === 0) return;
    const value = fresh?.map(({ url }) => ({ ...fields, prompt, issue: url })) ?? { ...fields, prompt };
    const tasks = await api.submit({ folder, source: { value }, draft });
    for (const task of tasks) {
      if (json) printJson(task);
      else print(task.id);
    }
    tellOfLiveIssues(tasks);
    tellOfWaits(tasks);
    await tellIfStalled(api, tasks);
  });
}

export function addStartCommands(program: Command): void {
  program
    .command('run')
    .summary("queue a file's tasks and follow them to the end")
    .description(
      "Queue a file's tasks in this repository and follow them to the end. Ctrl+C detaches.\n" +
        'Exits with 0 if all reach review or done, 1 if not, and 2 for a bad file.',
    )
    .argument('<file>', 'a task file in YAML or JSON, or - for standard input')
    .option('--concurrency <n>', 'how many of these tasks run at once, in place of the default', wholeNumber)
    .addOption(jsonOption('print an event a line, as JSON'))
    .action(run);

  program
    .command('add')
    .description('queue one task in this repository, and print its id')
    .argument('[prompt...]', 'what the agent is to do, or - for standard input')
    .option('--issue <number>', 'the issue to resolve, by its number or address')
    .addOption(
      new Option('--label <name>', 'queue a task for each open issue with this label; repeat it to narrow that')
        .argParser(collect)
        .conflicts(['issue', 'title']),
    )
    .option('--pr', 'open a pull request when it is ready, and answer its checks and reviews')
    .option('--title <text>', 'its name in lists and its branch')
    .option('--agent <name>', 'claude, codex, gemini, opencode, copilot, auto or a profile')
    .option('--model <name>', "the agent's model")
    .addOption(new Option('--permissions <mode>', 'what the agent may do unasked').choices(permissionModes))
    .addOption(new Option('--priority <level>', 'its place in the queue').choices(priorities))
    .option('--base <branch>', 'what it starts from and lands on')
    .option('--cwd <folder>', 'where the agent and the check run, from here or from the top', nearestFolder)
    .option('--executor <name>', 'the SSH host or cluster that it runs on; repeat it to give a choice', collect)
    .option('--check <command>', 'the command that decides whether the work is good')
    .option('--reviewer <agent>', 'an agent that reviews the work once its check has passed')
    .option('--candidates <n>', 'run the prompt this many times, to pick one result; prints each id')
    .option('--delegate <n>', 'let its agent queue up to this many further tasks')
    .option('--allow <prefix>', 'the start of commands that need no permission; can be repeated', collect)
    .option('--after <id>', 'a task whose work it starts from; can be repeated', collect)
    .option('--respawn <preset>', 'keep the agent going on fresh context: default or overnight')
    .option('--timeout <duration>', 'the most running time, such as 2h')
    .option('--budget <dollars>', 'the most that it may spend')
    .option('--draft', 'save it without queueing it')
    .addOption(jsonOption('print the task as JSON'))
    .action(add);
}
