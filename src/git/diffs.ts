import { DroverError } from '../base/errors';
import type { Hunk } from '../core/review/comments';
import { MARKER_PATTERN } from '../core/review/markers';
import type { FileChange } from '../core/review/review';
import { literalPathspec } from './refs';
import type { GitRunner } from './runner';

/** A file or a patch crosses the socket whole, and no editor shows a diff of more. */
const MAX_BYTES = 20 * 1024 * 1024;

/** More than this might not fit on a command line, so the whole tree is searched instead. */
const MAX_NAMED_PATHS = 100;

/** Plumbing, so that none of the user's diff settings changes the output. */
const DIFF = ['diff-tree', '-r', '--find-renames'];
const STATUSES: Readonly<Record<string, FileChange['status']>> = { A: 'added', D: 'deleted', R: 'renamed' };

export async function changes(git: GitRunner, from: string, to: string): Promise<FileChange[]> {
  const fields = (await git.fields([...DIFF, '-z', '--raw', '--numstat', from, to], { cacheBy: [from, to] })).reverse();
  const next = () => fields.pop() ?? '';

  // First a raw record for each file, then a line count for each, in the same order.
  const files: Pick<FileChange, 'path' | 'oldPath' | 'status'>[] = [];
  while (fields.at(-1)?.startsWith(':')) {
    const status = STATUSES[/ ([A-Z])\d*$/.exec(next())?.[1] ?? ''] ?? 'modified';
    files.push(status === 'renamed' ? { status, oldPath: next(), path: next() } : { status, path: next() });
  }
  return files.map((file) => {
    const [added, removed] = next().split('\t');
    if (file.status === 'renamed') fields.length -= 2;
    return { ...file, added: Number(added) || 0, removed: Number(removed) || 0, binary: added === '-' };
  });
}

/** The mode of a submodule or a nested repository, which a tree holds as the id of a commit. */
export const GITLINK = '160000';

interface Side {
  readonly mode: string;
  readonly id: string;
}

export interface Entry {
  readonly path: string;
  readonly before?: Side;
  readonly after?: Side;
}

/** Each path that differs between two trees. A rename is two of them. */
export async function entries(git: GitRunner, from: string, to: string): Promise<Entry[]> {
  const args = ['diff-tree', '-r', '-z', '--raw', '--no-renames', '--ignore-submodules=none', from, to];
  const fields = await git.fields(args, { cacheBy: [from, to] });
  const side = (mode = '', id = '') => (Number(mode) === 0 ? undefined : { mode, id });
  return fields.flatMap((record, index) => {
    if (index % 2 === 1) return [];
    const [oldMode, newMode, oldId, newId] = record.slice(1).split(' ');
    return [{ path: fields[index + 1] ?? '', before: side(oldMode, oldId), after: side(newMode, newId) }];
  });
}

export async function patch(git: GitRunner, from: string, to: string, folder?: string): Promise<string> {
  const prefixes = folder === undefined ? [] : [`--src-prefix=a/${folder}/`, `--dst-prefix=b/${folder}/`];
  const { stdout } = await git.call(['-c', 'core.quotePath=false', ...DIFF, '--patch', ...prefixes, from, to]);
  if (stdout.length > MAX_BYTES)
    throw new DroverError('too_large', `The diff is over 20 MB. Run "git diff ${from} ${to}" in ${git.folder}.`);
  return stdout.toString();
}

export async function fileAt(git: GitRunner, revision: string, path: string): Promise<Buffer | undefined> {
  if (/(^|\/)\.\.(\/|$)|^\/|\0/.test(path)) return undefined;
  const [entry = ''] = await git.fields(['--literal-pathspecs', 'ls-tree', '-z', '--long', revision, '--', path]);
  const [, type, id = '', size, name] = /^\d+ (\w+) (\w+) +(\S+)\t(.*)$/s.exec(entry) ?? [];
  if (name !== path || type === 'tree') return undefined;
  if (type === 'commit') return Buffer.from(`Subproject commit ${id}\n`);
  if (Number(size) > MAX_BYTES) throw new DroverError('too_large', `${path} is over 20 MB, too large to show.`);
  // With filters, as it would be checked out: its line endings, and an LFS file's real content.
  const filtered = await git.call(['cat-file', '--filters', `--path=${path}`, id], { accept: 'any' });
  if (filtered.code === 0 && filtered.stdout.length <= MAX_BYTES) return filtered.stdout;
  return (await git.call(['cat-file', 'blob', id])).stdout;
}

export async function hunks(git: GitRunner, from: string, to: string, file: Pick<FileChange, 'path' | 'oldPath'>) {
  const paths = [file.path, file.oldPath ?? file.path].map(literalPathspec);
  const diff = await git.text([...DIFF, '--patch', '--text', '--unified=0', from, to, '--', ...paths], {
    cacheBy: [from, to],
  });
  const side = (start = '', count = '1') => ({ start: Number(start), count: Number(count) });
  const headers = [...diff.matchAll(/\n@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g)];
  return headers.map(([, ...numbers]): Hunk => ({
    before: side(...numbers.slice(0, 2)),
    after: side(...numbers.slice(2)),
  }));
}

export async function markerLines(git: GitRunner, revision: string, paths: readonly string[]) {
  const found = new Map<string, string[]>();
  const wanted = new Set(paths);
  if (wanted.size === 0) return found;
  // As text, since lockfiles and generated code are often marked as binary only to keep them out of diffs.
  const flags = [
    '-z',
    '--text',
    '--only-matching',
    '--no-color',
    '--no-line-number',
    '--no-column',
    '--no-recurse-submodules',
  ];
  const named = wanted.size <= MAX_NAMED_PATHS ? [...wanted].map(literalPathspec) : [];
  const output = await git.text(['grep', ...flags, '-E', MARKER_PATTERN, revision, '--', ...named], { accept: [0, 1] });
  for (const [, name = '', line = ''] of output.matchAll(/([^\0]*)\0([^\n]*)\n?/gy)) {
    const path = name.slice(`${revision}:`.length);
    if (wanted.has(path) && !found.get(path)?.push(line)) found.set(path, [line]);
  }
  return found;
}
