import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import type { Api } from '../../api/api';
import { DroverError, hasCode, messageOf } from '../../base/errors';
import { nameFiles, oneLine } from '../../base/text';
import { openPullRequests } from '../../core/forge/wording';
import { flagsOf } from '../../core/report/report';
import { landStrategies, type LandStrategy } from '../../core/task/spec';
import { landingNews, type TaskView } from '../../core/task/view';
import { jsonOption, taskArgument, textFrom, type JsonOption } from '../arguments';
import { askYesOrNo, isSomeoneThere } from '../ask';
import { refreshReview, tellIfStalled, withApi } from '../engine';
import { EXIT, interrupted, unlessInterrupted } from '../exit';
import { print, printJson, printTable, sayingIfSlow, tell } from '../output';
import { printPatch } from '../patch';
import { diffSize, taskRow, warningsOf } from '../wording';

const diff = (task: string, options: JsonOption & { stat?: boolean; sinceReview?: boolean; against?: string }) =>
  withApi(async (api) => {
    const range = { task, from: options.sinceReview ? 'review' : 'base', against: options.against } as const;
    if (options.json) return printJson(await api.changes(range));
    if (options.stat) {
      const { repos, size } = await api.changes(range);
      const files = repos.flatMap((repo) => repo.files);
      printTable(
        files.map(({ added, removed, path }) => [[`+${added}`, 'green'], [`-${removed}`, 'red'], oneLine(path, 500)]),
      );
      print(diffSize(size));
      await refreshReview(api);
      for (const warning of warningsOf(await api.get({ task }))) print([warning, 'yellow']);
      return;
    }
    const patch = await api.patch(range);
    if (patch === '') tell(options.against ? 'Their files are the same.' : 'The task has changed nothing.');
    else printPatch(patch);
  });

interface LandOptions extends JsonOption {
  readonly strategy?: LandStrategy;
  readonly message?: string;
  readonly push?: boolean;
  readonly withPredecessors?: boolean;
  readonly allowMarkers?: boolean;
  readonly check: boolean;
}

/** What lands is in the history for good. With nobody to ask, the command is taken at its word. */
async function mayCommitBulky(api: Api, ids: readonly string[]): Promise<boolean> {
  const inReview = await api.list({ states: ['review'], rescan: false });
  const flagged = inReview.filter(({ id, bulky }) => bulky && ids.some((start) => id.startsWith(start)));
  // The user may have just deleted or ignored them.
  const still = (await Promise.all(flagged.map(({ id }) => api.get({ task: id })))).filter(({ bulky }) => bulky);
  for (const { title, bulky = [] } of still)
    tell(`Landing "${oneLine(title)}" commits installed packages or a huge file: ${nameFiles(bulky, 3)}.`);
  return still.length === 0 || !isSomeoneThere() || askYesOrNo('Go on?', false);
}

const land = (tasks: string[], { json, check, ...options }: LandOptions) =>
  withApi(async (api) => {
    if (!json && !(await mayCommitBulky(api, tasks))) {
      process.exitCode = EXIT.failed;
      return tell('Nothing was landed.');
    }
    const onInterrupt = () =>
      tell('Interrupted. A task whose base has begun to move still lands. `drover list` shows which did.');
    interrupted.addEventListener('abort', onInterrupt);
    const news = landingNews();
    const isNamed = ({ id }: TaskView) => tasks.some((start) => id.startsWith(start));
    const watching = json ? undefined : api.watch((changes) => news(changes.tasks.filter(isNamed)).forEach(tell));
    // An engine of 0.1.0 knows no `check`.
    const results = await api
      .land({ tasks, ...options, ...(!check && { check }) }, interrupted)
      .catch((error: unknown) => {
        if (!hasCode(error, 'unlanded_predecessors')) throw error;
        throw new DroverError('unlanded_predecessors', `${messageOf(error)}\n--with-predecessors lands them first.`);
      })
      .finally(() => watching?.dispose());
    interrupted.removeEventListener('abort', onInterrupt);
    if (json) printJson(results);
    for (const { outcome, detail, code } of results) {
      if (outcome !== 'landed' || code) {
        tell(detail);
        process.exitCode = EXIT.failed;
      } else if (!json) print(detail);
    }
    const returned = results.filter(({ outcome }) => outcome === 'returned');
    await tellIfStalled(api, await Promise.all(returned.map(({ task }) => api.get({ task }))));
  });

interface PullRequestOptions extends JsonOption {
  readonly title?: string;
  readonly body?: string;
  readonly draft?: boolean;
  readonly now?: boolean;
  readonly address?: boolean;
}

async function pullRequest(task: string, { json, now, address, ...choices }: PullRequestOptions): Promise<void> {
  const body = choices.body === undefined ? undefined : await unlessInterrupted(textFrom([choices.body]));
  await withApi(async (api) => {
    const hasChoices = (choices.title ?? body ?? choices.draft) !== undefined;
    if (hasChoices && openPullRequests(await api.get({ task })).length > 0)
      tell('Its pull request is open already, and keeps its title, its body and whether it is a draft.');
    const create = () => api.createPullRequest({ task, ...choices, body, wait: !now }, interrupted);
    const opened = address ? [] : await sayingIfSlow('Committing and pushing', create());
    const view = address
      ? await sayingIfSlow('Reading its pull request', api.addressPullRequest({ task }, interrupted))
      : await api.get({ task });
    if (json) printJson(address ? view : opened);
    else if (address) printTable([taskRow(view)]);
    else for (const { url } of opened) print(oneLine(url, 500));
    if (opened.length > 0) for (const flag of flagsOf(view)) tell(oneLine(flag, 500));
    const { waitsFor } = view.publishing ?? {};
    if (waitsFor !== undefined)
      tell(`It will open when "${waitsFor}" has merged. --now opens it with that task's work in it.`);
    await tellIfStalled(api, [view]);
  });
}

const relocate = (folder: string, { from, json }: JsonOption & { from?: string }) =>
  withApi(async (api) => {
    const tasks = await api.relocateRepository({ to: resolve(folder), from: from && resolve(from) });
    if (json) printJson(tasks);
    else printTable(tasks.map((task) => taskRow(task)));
  });

export function addReviewCommands(program: Command): void {
  program
    .command('diff')
    .description("print a task's changes as a patch")
    .addArgument(taskArgument())
    .option('--stat', 'only the files and their sizes, and what to know before landing')
    .option('--since-review', 'only what changed since changes were last requested')
    .addOption(
      new Option('--against <id>', "from another task's files, such as a fellow candidate's").conflicts('sinceReview'),
    )
    .addOption(jsonOption('print the files, the check and the description as JSON'))
    .action(diff);

  program
    .command('land')
    .summary('put reviewed tasks on their base branch')
    .description('Bring each task up to date, check it and put it on its base branch. Exits with 1 unless all land.')
    .argument('<id...>', "the tasks' ids, or enough of their starts")
    .addOption(new Option('--strategy <name>', 'how its commits join the base').choices(landStrategies))
    .option('-m, --message <text>', 'the commit message, for a single task')
    .option('--push', 'push the base afterwards')
    .option('--no-push', 'do not push, whatever the task or the settings say')
    .option('--with-predecessors', 'first land the tasks that these follow')
    .option('--no-check', 'land without running the check, even a task that it has failed; this is recorded')
    .option('--allow-markers', 'land conflict markers too, since they are meant')
    .addOption(jsonOption())
    .action(land);

  program
    .command('pr')
    .summary("open a task's pull request, or push its later work")
    .description(
      "Push a task's work and open its pull request with gh, or push to the one that is open. Prints the address.",
    )
    .addArgument(taskArgument())
    .option('--title <text>', 'in place of the subject of its description')
    .option('--body <text>', 'in place of the body that Drover writes, or - for standard input')
    .option('--draft', 'open it as a draft')
    .option('--now', "do not wait for a predecessor's pull request to merge")
    .addOption(
      new Option('--address', 'send its failed checks, review comments and conflicts to the agent').conflicts([
        'title',
        'body',
        'draft',
        'now',
      ]),
    )
    .addOption(jsonOption())
    .action(pullRequest);

  program
    .command('relocate')
    .description('point the tasks of a repository that was moved at its new place')
    .argument('[folder]', 'where it is now', '.')
    .option('--from <folder>', 'where it was, if Drover cannot tell')
    .addOption(jsonOption('print the tasks as JSON'))
    .action(relocate);
}
