import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import type { LineComment } from '../../core/review/comments';
import type { TaskView } from '../../core/task/view';
import { jsonOption, taskArgument, type JsonOption } from '../arguments';
import { tellIfStalled, withApi } from '../engine';
import { EXIT, interrupted } from '../exit';
import { indented, print, printJson, printTable, tell } from '../output';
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
    else if (left.length === 0) tell('It has no open findings.');
    if (!json && !send) printFindings(left);
    if (task.opinion?.standing !== 'reviewed') for (const warning of warningsOf(task)) tell(warning);
    await tellIfStalled(api, [task]);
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
    .option('--agent <name>', "the task's reviewer from now on: claude, codex, gemini or a profile")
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
}
