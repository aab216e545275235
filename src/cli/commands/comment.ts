import { basename, posix } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import type { LineComment } from '../../core/review/comments';
import { jsonOption, taskArgument, textFrom, type JsonOption } from '../arguments';
import { tellIfStalled, withApi } from '../engine';
import { unlessInterrupted } from '../exit';
import { printJson, printTable, tell } from '../output';
import { taskRow } from '../wording';

interface Place {
  readonly path: string;
  readonly line: number;
  readonly endLine?: number;
}

interface Options extends JsonOption {
  readonly old?: boolean;
  readonly send?: boolean;
  readonly delete?: string;
}

function readPlace(text: string): Place {
  const [, path, line, endLine] = /^(.+):([1-9]\d{0,8})(?:-([1-9]\d{0,8}))?$/.exec(text) ?? [];
  if (!path)
    throw new InvalidArgumentError('Give a file and a line or two, such as src/app.js:12 or src/app.js:12-15.');
  return { path: posix.normalize(path), line: Number(line), endLine: endLine ? Number(endLine) : undefined };
}

/** As in `drover diff`, a path starts with its repository's name if the task has several. */
async function inRepository(api: Api, task: string, place: Place): Promise<Place & { repo?: string }> {
  const { repos } = await api.get({ task });
  if (repos.length < 2) return place;
  const repo = repos.find((each) => place.path.startsWith(`${basename(each)}/`));
  if (repo) return { ...place, repo, path: place.path.slice(basename(repo).length + 1) };
  const names = repos.map((each) => `${basename(each)}/`).join(' or ');
  throw new DroverError('invalid_path', `This task has several repositories. Start the path with ${names}.`);
}

function printComments(comments: readonly LineComment[]): void {
  printTable(
    comments.map(({ id, path, line, endLine, text, sent, author }) => [
      id,
      `${oneLine(path, 300)}:${line}${endLine === line ? '' : `-${endLine}`}`,
      [sent ? 'sent' : 'not sent', 'dim'],
      oneLine(author === undefined ? text : `${author}: ${text}`, 1000),
    ]),
  );
}

async function deleteComment(api: Api, task: string, id: string): Promise<void> {
  const fitting = (await api.comments({ task })).filter((each) => id !== '' && each.id.startsWith(id));
  const exact = fitting.filter((each) => each.id === id);
  const [only, other] = exact.length > 0 ? exact : fitting;
  if (!only || other)
    throw new DroverError(
      'comment_unknown',
      `There is ${other ? 'more than one' : 'no'} comment "${oneLine(id)}" on this task.`,
    );
  await api.deleteComment({ task, comment: only.id });
}

async function comment(task: string, place: Place | undefined, words: string[], options: Options, command: Command) {
  if (place && words.length === 0) command.error('error: give the text of the comment');
  const text = await unlessInterrupted(textFrom(words));
  await withApi(async (api) => {
    if (options.delete !== undefined) await deleteComment(api, task, options.delete);
    const side = options.old ? 'old' : 'new';
    const added = place && (await api.addComment({ task, ...(await inRepository(api, task, place)), side, text }));
    if (options.send) {
      const view = await api.requestChanges({ task });
      if (options.json) printJson(view);
      else printTable([taskRow(view)]);
      return tellIfStalled(api, [view]);
    }
    const shown = added ? [added] : await api.comments({ task });
    if (options.json) return printJson(added ?? shown);
    printComments(shown);
    if (shown.length === 0) tell('It has no comments.');
    else if (added) tell(`\`drover comment ${task} --send\` gives the agent all that it has not had.`);
  });
}

export function addCommentCommand(program: Command): void {
  program
    .command('comment')
    .description("comment on a line of a task's diff, or list its comments")
    .addArgument(taskArgument())
    .argument('[place]', 'FILE:LINE or FILE:LINE-LINE, with the path from the top of the repository', readPlace)
    .argument('[text...]', 'the comment, or - for standard input')
    .option('--old', 'the lines are those of the file before the change')
    .option('--send', 'send every unsent comment to the agent, as one follow-up')
    .addOption(new Option('--delete <comment>', 'delete a comment, by its id'))
    .addOption(jsonOption())
    .action(comment);
}
