import { createReadStream, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Argument, InvalidArgumentError, Option } from 'commander';
import { DroverError, hasCode, messageOf } from '../base/errors';
import { taskStates, type TaskState } from '../core/task/task';
import { decodeTaskFile, MAX_FILE_BYTES } from '../core/task-file/decode';

export interface JsonOption {
  readonly json?: boolean;
}

export const taskArgument = () => new Argument('<id>', "the task's id, or enough of its start");
export const jsonOption = (what = 'print JSON') => new Option('--json', what);
export const allOption = () => new Option('--all', 'every repository, not only this one');

function addStates(text: string, earlier: TaskState[] = []): TaskState[] {
  const states = text.split(',').map((name) => taskStates.find((state) => state === name.trim().toLowerCase()));
  if (!states.every((state) => state !== undefined))
    throw new InvalidArgumentError(`The states are ${taskStates.join(', ')}.`);
  return [...earlier, ...states];
}

export const stateOption = (what: string) => new Option('--state <states>', what).argParser(addStates);

export function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Give a whole number, 1 or more.');
  return Number(text);
}

const USUAL_CAUSES = [
  ['ENOENT', 'there is no such file'],
  ['EISDIR', 'it is a folder'],
  ['EACCES', 'permission is denied'],
] as const;

function unreadable(file: string, error: unknown): DroverError {
  const cause = USUAL_CAUSES.find(([code]) => hasCode(error, code))?.[1] ?? messageOf(error);
  return new DroverError('unreadable_file', `Cannot read ${file}: ${cause}.`);
}

/** The text of a file, or of standard input for `-`. It reads no more than it takes to know that there is too much. */
export async function readSource(file: string): Promise<{ text: string; name: string }> {
  const name = file === '-' ? 'stdin' : file;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (file === '-' ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_FILE_BYTES) break;
    }
  } catch (error) {
    throw unreadable(name, error);
  }
  return { text: decodeTaskFile(Buffer.concat(chunks), name), name };
}

/** Words as one text, so that quotes can be left out. A lone `-` reads the text from standard input. */
export async function textFrom(words: readonly string[]): Promise<string> {
  const text = words.join(' ');
  return text === '-' ? (await readSource('-')).text.trimEnd() : text;
}

/** The checkout that holds a folder and, if that is a linked worktree such as a task's own, the main one too. */
function checkoutsOf(folder: string): string[] | undefined {
  const dotGit = join(folder, '.git');
  const found = statSync(dotGit, { throwIfNoEntry: false });
  if (!found) return dirname(folder) === folder ? undefined : checkoutsOf(dirname(folder));
  const main = found.isFile() && /^gitdir: (.+)\/\.git\/worktrees\//.exec(readFileSync(dotGit, 'utf8'))?.[1];
  return main ? [folder, resolve(folder, main)] : [folder];
}

/** The repository that the command is run in, or every one with `--all` or outside any. */
export const foldersFor = ({ all }: { all?: boolean }): string[] | undefined =>
  all ? undefined : checkoutsOf(process.cwd());
