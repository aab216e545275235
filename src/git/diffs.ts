import { lstat } from 'node:fs/promises';
import { join } from 'node:path';
import { DroverError } from '../base/errors';
import type { Hunk } from '../core/review/comments';
import { MARKER_PATTERN } from '../core/review/markers';
import type { FileChange } from '../core/review/review';
import { entryOf, GITLINK, type Entry } from './entries';
import { emptyTree, filesOfNested, pointerOf } from './nested';
import { literalPathspec } from './refs';
import type { GitRunner } from './runner';

/** A file or a patch crosses the socket whole, and no editor shows a diff of more. */
const MAX_BYTES = 20 * 1024 * 1024;

/** More than this might not fit on a command line, so the whole tree is searched instead. */
const MAX_NAMED_PATHS = 100;

/** Plumbing, so that none of the user's diff settings changes the output. */
const DIFF = ['diff-tree', '-r', '--find-renames', '--ignore-submodules=none'];
const STATUSES: Readonly<Record<string, FileChange['status']>> = { A: 'added', D: 'deleted', R: 'renamed' };

interface Span {
  readonly from: string;
  readonly to: string;
}

/** As git sees them, with a nested repository as one entry. */
export async function plainChanges(git: GitRunner, from: string, to: string) {
  const fields = (await git.fields([...DIFF, '-z', '--raw', '--numstat', from, to], { cacheBy: [from, to] })).reverse();
  const next = () => fields.pop() ?? '';

  // First a raw record for each file, then a line count for each, in the same order.
  const named: Pick<FileChange, 'path' | 'oldPath' | 'status'>[] = [];
  const pointers: Entry[] = [];
  while (fields.at(-1)?.startsWith(':')) {
    const record = next();
    const status = STATUSES[/ ([A-Z])\d*$/.exec(record)?.[1] ?? ''] ?? 'modified';
    const file = status === 'renamed' ? { status, oldPath: next(), path: next() } : { status, path: next() };
    named.push(file);
    if (record.includes(` ${GITLINK} `)) pointers.push(entryOf(record, file.path));
  }
  const files = named.map((file): FileChange => {
    const [added, removed] = next().split('\t');
    if (file.status === 'renamed') fields.length -= 2;
    return { ...file, added: Number(added) || 0, removed: Number(removed) || 0, binary: added === '-' };
  });
  return { files, pointers };
}

/** The two trees of each nested repository that has changed, where both can be had. */
async function nestedSpans(git: GitRunner, pointers: readonly Entry[], within: string) {
  const spans: (Span & { path: string })[] = [];
  for (const { path, before, after } of pointers) {
    const [old, now] = [pointerOf(before), pointerOf(after)];
    if (now === undefined || now === old) continue;
    const to = await filesOfNested(git, within + path, now);
    const from = old === undefined ? await emptyTree(git) : await filesOfNested(git, within + path, old);
    if (from !== undefined && to !== undefined) spans.push({ path: within + path, from, to });
  }
  return spans;
}

async function changesWithin(git: GitRunner, from: string, to: string, within: string): Promise<FileChange[]> {
  const { files, pointers } = await plainChanges(git, from, to);
  const all = [
    files.map((file) => ({
      ...file,
      path: within + file.path,
      ...(file.oldPath && { oldPath: within + file.oldPath }),
    })),
  ];
  for (const span of await nestedSpans(git, pointers, within))
    all.push(await changesWithin(git, span.from, span.to, `${span.path}/`));
  return all.flat();
}

export const changes = (git: GitRunner, from: string, to: string): Promise<FileChange[]> =>
  changesWithin(git, from, to, '');

/** Stops soon after it has more than `maxBytes`. */
async function patchWithin(
  git: GitRunner,
  { from, to }: Span,
  top: string,
  within: string,
  maxBytes: number,
): Promise<Buffer> {
  const prefixes = [`--src-prefix=a/${top}${within}`, `--dst-prefix=b/${top}${within}`];
  const args = ['-c', 'core.quotePath=false', ...DIFF, '--patch', ...prefixes, from, to];
  let { stdout: whole } = await git.call(args, { maxBytes });
  if (whole.length > maxBytes || !whole.includes('Subproject commit')) return whole;
  for (const span of await nestedSpans(git, (await plainChanges(git, from, to)).pointers, within)) {
    if (whole.length > maxBytes) break;
    whole = Buffer.concat([whole, await patchWithin(git, span, top, `${span.path}/`, maxBytes - whole.length)]);
  }
  return whole;
}

export async function patch(git: GitRunner, from: string, to: string, folder?: string): Promise<string> {
  const whole = await patchWithin(git, { from, to }, folder === undefined ? '' : `${folder}/`, '', MAX_BYTES);
  if (whole.length > MAX_BYTES)
    throw new DroverError('too_large', `The diff is over 20 MB. Run "git diff ${from} ${to}" in ${git.folder}.`);
  return whole.toString();
}

async function nestedFileAt(git: GitRunner, revision: string, path: string, within: string) {
  const folders = [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
  if (folders.length === 0) return undefined;
  for (const entry of await git.fields(['--literal-pathspecs', 'ls-tree', '-z', revision, '--', ...folders])) {
    const [, commit, folder = ''] = /^\d+ commit (\w+)\t(.*)$/s.exec(entry) ?? [];
    const tree = commit && folders.includes(folder) && (await filesOfNested(git, within + folder, commit));
    if (tree) return fileAt(git, tree, path.slice(folder.length + 1), `${within}${folder}/`);
  }
  return undefined;
}

export async function fileAt(git: GitRunner, revision: string, path: string, within = ''): Promise<Buffer | undefined> {
  if (/(^|\/)\.\.(\/|$)|^\/|\0/.test(path)) return undefined;
  const [entry = ''] = await git.fields(['--literal-pathspecs', 'ls-tree', '-z', '--long', revision, '--', path]);
  const [, type, id = '', size, name] = /^\d+ (\w+) (\w+) +(\S+)\t(.*)$/s.exec(entry) ?? [];
  if (name !== path) return nestedFileAt(git, revision, path, within);
  if (type === 'tree') return undefined;
  if (type === 'commit') return Buffer.from(`Subproject commit ${id}\n`);
  if (Number(size) > MAX_BYTES) throw new DroverError('too_large', `${path} is over 20 MB, too large to show.`);
  // With filters, as it would be checked out: its line endings, and an LFS file's real content.
  const filtered = await git.call(['cat-file', '--filters', `--path=${path}`, id], {
    accept: 'any',
    maxBytes: MAX_BYTES,
  });
  if (filtered.code === 0 && filtered.stdout.length <= MAX_BYTES) return filtered.stdout;
  return (await git.call(['cat-file', 'blob', id])).stdout;
}

export async function hunks(git: GitRunner, from: string, to: string, file: Pick<FileChange, 'path' | 'oldPath'>) {
  const paths = [file.path, file.oldPath ?? file.path].map(literalPathspec);
  const args = [...DIFF, '--patch', '--text', '--unified=0', from, to, '--', ...paths];
  // Both sides of the largest file that can be shown, and so be commented on.
  const diff = await git.text(args, { cacheBy: [from, to], maxBytes: 3 * MAX_BYTES });
  const side = (start = '', count = '1') => ({ start: Number(start), count: Number(count) });
  const headers = [...diff.matchAll(/\n@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g)];
  return headers.map(([, ...numbers]): Hunk => ({
    before: side(...numbers.slice(0, 2)),
    after: side(...numbers.slice(2)),
  }));
}

export async function markerLines(
  git: GitRunner,
  revision: string,
  paths: readonly string[],
  pattern = MARKER_PATTERN,
) {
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
  const output = await git.text(['grep', ...flags, '-E', pattern, revision, '--', ...named], { accept: [0, 1] });
  for (const [, name = '', line = ''] of output.matchAll(/([^\0]*)\0([^\n]*)\n?/gy)) {
    const path = name.slice(`${revision}:`.length);
    if (wanted.has(path) && !found.get(path)?.push(line)) found.set(path, [line]);
  }
  return found;
}

export async function largerThan(git: GitRunner, bytes: number, commit: string, paths: readonly string[]) {
  const found: string[] = [];
  for (const path of paths) {
    // Looking at the disk first spares nearly every checkpoint a call to git.
    if (((await lstat(join(git.folder, path)).catch(() => undefined))?.size ?? 0) <= bytes) continue;
    if (Number(await git.text(['cat-file', '-s', `${commit}:${path}`], { accept: 'any' })) > bytes) found.push(path);
  }
  return found;
}
