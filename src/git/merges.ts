import type { Merge } from '../engine/ports/git';
import { callAsUser, signedCommit } from './commits';
import { commits } from './history';
import { commitRefused } from './hooks';
import { commitTreeArgs, SCAFFOLD } from './own-commits';
import { mergeHeads, position, treeOf } from './refs';
import { gitError, type GitRunner } from './runner';
import { makeWay } from './snapshots';
import { checkOutChanged } from './sparse';

const MERGE_TREE = ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages'];

export async function merge(git: GitRunner, ours: string, theirs: string, base?: string): Promise<Merge> {
  const mergeTree = async (cached: boolean) => {
    const sides = base === undefined ? [ours, theirs] : await onCommonParent(git, base, [ours, theirs], cached);
    return git.call([...MERGE_TREE, ...sides], { accept: cached ? 'any' : [0, 1] });
  };
  // No ref holds the commits that are made for this, so git may have pruned one since.
  const first = await mergeTree(true).catch(() => undefined);
  const result = first?.stdout.length && first.code <= 1 ? first : await mergeTree(false);
  const [tree, ...conflicts] = result.stdout.toString().split('\0').filter(Boolean);
  if (tree === undefined) throw gitError(MERGE_TREE, git.folder, result);
  // Git moves a file that is in the way of a folder to `name~SIDE`; and a few conflicts, all about folders, name no file.
  const files = new Set(conflicts.map((path) => path.replace(/~[0-9a-f]{40,64}$/, '')));
  return { tree, conflicts: result.code === 1 && files.size === 0 ? ['.'] : [...files] };
}

/** Before 2.40 `merge-tree` cannot be told the base, so it is given commits that have no other. */
async function onCommonParent(git: GitRunner, base: string, sides: readonly string[], cached: boolean) {
  const scaffold = (revision: string, parents: readonly string[]) =>
    git.text(commitTreeArgs(`${revision}^{tree}`, parents), {
      input: 'Scaffold\n',
      env: SCAFFOLD,
      cacheBy: cached ? [revision] : undefined,
    });
  const parent = await scaffold(base, []);
  return Promise.all(sides.map((side) => scaffold(side, [parent])));
}

export async function replay(
  git: GitRunner,
  without: readonly string[],
  to: string,
  onto: string,
  limitMs: number,
): Promise<{ commit: string; conflicts: readonly string[] }> {
  let commit = onto;
  for (const { id: original, parents } of await commits(git, to, [...without, onto])) {
    const [parent, other] = parents;
    if (other !== undefined) continue;
    if (parent === undefined) return { commit, conflicts: ['.'] };
    if (parent === commit) {
      commit = original;
      continue;
    }
    const { tree, conflicts } = await merge(git, commit, original, parent);
    if (conflicts.length > 0) return { commit, conflicts };
    if (tree === (await treeOf(git, commit))) continue;

    const format = ['--no-commit-header', '--date=raw', '--format=%an%x00%ae%x00%ad%x00%B'];
    const details = await git.text(['rev-list', '-1', ...format, original]);
    const [name = '', email = '', date = '', message = ''] = details.split('\0');
    const env = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date };
    commit = await signedCommit(git, tree, [commit], message || '\n', limitMs, env);
  }
  return { commit, conflicts: [] };
}

export const unmergedFiles = async (git: GitRunner): Promise<string[]> => [
  ...new Set((await git.fields(['ls-files', '-z', '--unmerged'])).map((entry) => entry.slice(entry.indexOf('\t') + 1))),
];

export function mergeIn(git: GitRunner, commit: string, message: string, limitMs: number): Promise<string[]> {
  return git.shared.lanes.run(git.folder, async () => {
    const { head } = await position(git);
    await makeWay(git, head, async () => (await merge(git, head, commit)).tree);
    // Both sides have already passed the user's hooks, and a commit-msg hook could reject Drover's own message.
    const flags = ['--ff', '--commit', '--no-edit', '--no-verify', '--no-verify-signatures', '--no-autostash'];
    const args = ['merge', ...flags, `--message=${message}`, commit];
    const result = await callAsUser(git, args, { limitMs, changes: git.folder });
    const conflicts = result.code === 0 ? [] : await unmergedFiles(git);
    if (result.code === 0 || conflicts.length > 0) return checkOutChanged(git, commit).then(() => conflicts);
    const merged = (await mergeHeads((await position(git)).gitDir)).length > 0;
    throw merged ? commitRefused(result) : gitError(args, git.folder, result);
  });
}
