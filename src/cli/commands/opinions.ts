import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import { head, oneLine } from '../../base/text';
import { candidateName, comparedFacts } from '../../core/opinions/wording';
import type { LineComment } from '../../core/review/comments';
import type { TaskView } from '../../core/task/view';
import { jsonOption, taskArgument, type JsonOption } from '../arguments';
import { tellIfStalled, withApi } from '../engine';
import { EXIT, interrupted } from '../exit';
import { indented, print, printJson, printTable, tell, type Line, type Styled } from '../output';
import { taskRow, warningsOf } from '../wording';
import { afterCheck, isBusy } from './check';

export const findingsOf = async (api: Api, task: string): Promise<LineComment[]> =>
  (await api.comments({ task })).filter(({ reviewer, sent }) => reviewer !== undefined && !sent);

export function printFindings(findings: readonly LineComment[]): void {
  for (const { id, severity = '', path, line, text } of findings) {
    const colour = severity === 'serious' ? 'red' : 'yellow';
    print([id, 'dim'], '  ', [severity, colour], `  ${oneLine(path, 500)}:${line}\n${indented(text)}`);
  }
}

interface ReviewOptions extends JsonOption {
  readonly agent?: string;
  readonly model?: string;
  readonly rounds?: number;
  readonly instructions?: string;
}

const review = (id: string, { json, ...reviewer }: ReviewOptions) =>
  withApi(async (api) => {
    const started = await api.reviewWithAgent({ task: id, ...reviewer });
    const tellDetached = () =>
      tell(
        `Detached. The review goes on, and \`drover findings ${started.id}\` has its result. \`drover cancel\` stops it.`,
      );
    interrupted.addEventListener('abort', tellDetached);
    tell(`Reviewing "${oneLine(started.title, 80)}". Ctrl+C detaches.`);
    // Its author gets a turn only if something is starting tasks.
    const goesOn = async (task: TaskView) =>
      task.state === 'running' &&
      ((isBusy(task) && task.phase !== 'preparing' && !task.detail) || (await api.queue()).dispatching);
    const task = await afterCheck(api, started.id, goesOn);
    interrupted.removeEventListener('abort', tellDetached);

    const { standing, serious, summary } = task.opinion ?? {};
    if (standing !== 'reviewed' || serious) process.exitCode = EXIT.failed;
    if (json) printJson(task);
    else {
      printTable([taskRow(task)]);
      if (summary) print(summary);
      printFindings(await findingsOf(api, task.id));
    }
    for (const warning of warningsOf(task)) tell(warning);
    if (task.state === 'running') tell('Serious findings are on their way back to its agent.');
    await tellIfStalled(api, [task]);
  });

const findings = (id: string, { json, dismiss, send }: JsonOption & { dismiss?: string[] | true; send?: boolean }) =>
  withApi(async (api) => {
    const open = await findingsOf(api, id);
    const unknown =
      dismiss === true ? undefined : dismiss?.find((each) => !open.some((finding) => finding.id === each));
    if (unknown !== undefined)
      throw new DroverError('comment_unknown', `It has no open finding "${oneLine(unknown)}". Nothing was dismissed.`);
    for (const { id: comment } of open)
      if (dismiss === true || dismiss?.includes(comment)) await api.deleteComment({ task: id, comment });
    const left = await findingsOf(api, id);
    if (send && left.length === 0) throw new DroverError('nothing_to_request', 'It has no open findings to send.');
    if (send) await api.requestChanges({ task: id });
    // Dismissing the last serious one lets `land: auto` go ahead, which this process may have to see through.
    const task = await afterCheck(
      api,
      (await api.get({ task: id })).id,
      ({ phase }) => !!dismiss && phase === 'landing',
    );
    if (json) printJson(send ? [] : left);
    else if (send ?? dismiss) printTable([taskRow(task)]);
    else if (task.phase === 'reviewing') tell('A review is under way, so there may be other findings soon.');
    else if (left.length === 0) tell('It has no open findings.');
    if (!json && !send) printFindings(left);
    if (task.opinion?.standing !== 'reviewed') for (const warning of warningsOf(task)) tell(warning);
    await tellIfStalled(api, [task]);
  });

const compare = (task: string, { json }: JsonOption) =>
  withApi(async (api) => {
    const candidates = await api.compare({ task });
    if (json) return printJson(candidates);
    const facts = Object.entries(comparedFacts).filter(([, of]) => candidates.some(of));
    const heading = ['Rank', 'Id', ...facts.map(([name]) => name), 'Agent'].map((name): Styled => [
      name.toUpperCase(),
      'bold',
    ]);
    const rows = candidates.map((each): Line => [
      String(each.rank),
      each.id,
      ...facts.map(([, of]) => of(each) ?? '-'),
      candidateName(each),
    ]);
    print([oneLine(candidates[0]?.title ?? '', 200), 'bold']);
    printTable([heading, ...rows]);
    for (const each of candidates) {
      const account =
        (each.state === 'failed' ? each.detail?.split('\n', 1)[0] : undefined) ?? each.description ?? each.summary;
      print('\n', [`${each.rank}. ${each.id} ${candidateName(each)}`, 'bold'], `\n${indented(each.because)}`);
      if (warningsOf(each).length > 0) print([indented(warningsOf(each).join('\n')), 'yellow']);
      if (account) print([indented(head(account, 1000)), 'dim']);
    }
    if (candidates.some(({ candidate }) => candidate?.choice === 'open'))
      print(['\nSee how two differ with `drover diff ID --against ID`, and choose one with `drover pick ID`.', 'dim']);
  });

const pick = (id: string, { json }: JsonOption) =>
  withApi(async (api) => {
    // `land: auto` follows a pick at once, and this process may be the host that has to see it through.
    const task = await afterCheck(api, (await api.pick({ task: id })).id, ({ phase }) => phase === 'landing');
    const others = (await api.compare({ task: task.id })).filter((each) => each.id !== task.id);
    if (json) printJson(task);
    else printTable([taskRow(task)]);
    const discarded = others.filter(({ shelf }) => shelf === 'removed').map((each) => each.id);
    if (discarded.length > 0) tell(`Discarded ${discarded.join(', ')}. \`drover restore ID\` brings one back.`);
    for (const { warning } of others) if (warning) tell(warning);
    const queued = await api.list({ states: ['queued'], rescan: false });
    await tellIfStalled(api, [task, ...queued.filter(({ after }) => after.includes(task.id))]);
  });

function roundCount(text: string): number {
  if (!/^(1?\d|20)$/.test(text)) throw new InvalidArgumentError('Give a whole number from 0 to 20.');
  return Number(text);
}

export function addOpinionCommands(program: Command): void {
  program
    .command('review')
    .summary('have an agent review a task that is in review')
    .description(
      'Have an agent review a task, and wait for it. Serious findings go back to the author. Ctrl+C detaches.\n' +
        'Exits with 0 if it ends reviewed with no serious finding, and with 1 if not.',
    )
    .addArgument(taskArgument())
    .option('--agent <name>', "the task's reviewer from now on: an agent or a profile")
    .option('--model <name>', "that agent's model")
    .option('--rounds <n>', 'how often serious findings go back to the author (default: 2)', roundCount)
    .option('--instructions <text>', 'what the reviewer is to look for')
    .addOption(jsonOption('print the task as JSON'))
    .action(review);

  program
    .command('findings')
    .description("list a reviewer's open findings, dismiss them, or send them to the author")
    .addArgument(taskArgument())
    .addOption(new Option('--dismiss [finding...]', 'dismiss these findings, or all of them'))
    .option('--send', 'send those that are left to the agent, with your own unsent comments')
    .addOption(jsonOption())
    .action(findings);

  program
    .command('compare')
    .description('rank the candidates of which this task is one, with the reasons')
    .addArgument(taskArgument())
    .addOption(jsonOption())
    .action(compare);

  program
    .command('pick')
    .description('choose a candidate: the others are discarded, and its followers start from it')
    .addArgument(taskArgument())
    .addOption(jsonOption('print the task as JSON'))
    .action(pick);
}
