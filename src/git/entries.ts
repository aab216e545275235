import type { Environment } from '../base/environment';
import type { GitRunner } from './runner';

/** The mode of a submodule or a nested repository, which a tree holds as the id of a commit. */
export const GITLINK = '160000';

const RAW = ['-z', '--raw', '--no-renames', '--ignore-submodules=none'];
const RAW_DIFF = ['diff-tree', '-r', ...RAW];

interface Side {
  readonly mode: string;
  readonly id: string;
}

export interface Entry {
  readonly path: string;
  readonly before?: Side;
  readonly after?: Side;
}

/** One record of git's raw format. */
export function entryOf(record: string, path: string): Entry {
  const side = (mode = '', id = '') => (Number(mode) === 0 ? undefined : { mode, id });
  const [oldMode, newMode, oldId, newId] = record.slice(1).split(' ');
  return { path, before: side(oldMode, oldId), after: side(newMode, newId) };
}

const entriesIn = (fields: readonly string[]): Entry[] =>
  fields.flatMap((record, index) => (index % 2 === 0 ? [entryOf(record, fields[index + 1] ?? '')] : []));

/** Each path that differs between two trees. A rename is two of them. */
export const entries = async (git: GitRunner, from: string, to: string): Promise<Entry[]> =>
  entriesIn(await git.fields([...RAW_DIFF, from, to], { cacheBy: [from, to] }));

/** The same between a commit and the index. */
export const stagedEntries = async (git: GitRunner, from: string, env?: Environment): Promise<Entry[]> =>
  entriesIn(await git.fields(['diff-index', '--cached', ...RAW, from, '--'], { env }));

/** The same for many pairs of commits, one after another. */
export async function entriesOfEach(git: GitRunner, spans: readonly (readonly [string, string])[]): Promise<Entry[]> {
  const input = spans.map(([from, to]) => `${to} ${from}\n`).join('');
  return entriesIn(await git.fields([...RAW_DIFF, '--no-commit-id', '--stdin'], { input }));
}
