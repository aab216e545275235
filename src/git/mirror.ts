// Reads and changes a worktree's files as whole trees, with an index of its own so that the real one is left alone.
import { rename } from 'node:fs/promises';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { DroverError } from '../base/errors';
import type { Environment } from '../base/environment';
import { BRANCHES } from '../core/workspace/refs';
import type { MirrorChange, MirrorScan } from '../engine/ports/mirroring';
import { replaceFile } from '../processes/replace-file';
import { entries, GITLINK, type Entry } from './entries';
import { textOf } from './links';
import { position } from './refs';
import { gitError, type GitRunner } from './runner';
import { setState, state } from './sandboxed';
import { withIndexCopy } from './snapshots';
import { CHECKOUT_LIMIT_MS } from './worktrees';

const INDEX = 'drover-mirror-index';
const APPLIED = 'drover-mirror-applied';
const MET_NESTED = /adding embedded git repository|does not have a commit checked out|unable to index file '.*\/'/;
/** Repositories within repositories take a round each. */
const MAX_NESTING = 8;

/** A file stays in this index once it has been mirrored, so one that git ignores is not taken for deleted. */
function withMirrorIndex<Result>(git: GitRunner, gitDir: string, job: (env: Environment) => Promise<Result>) {
  const index = join(gitDir, INDEX);
  const keepingIt = async (env: { GIT_INDEX_FILE: string }) => {
    const result = await job(env);
    await rename(env.GIT_INDEX_FILE, index);
    return result;
  };
  return withIndexCopy(git, gitDir, keepingIt, { from: existsSync(index) ? INDEX : 'index', folder: gitDir });
}

export async function scanMirror(git: GitRunner): Promise<MirrorScan> {
  const { head, branch, merging, gitDir } = await state(git);
  const [tree, applied] = await Promise.all([
    withMirrorIndex(git, gitDir, (env) => treeOfAll(git, env)),
    textOf(join(gitDir, APPLIED)),
  ]);
  return { tree, head, branch, merging, applied };
}

async function treeOfAll(git: GitRunner, env: Environment): Promise<string> {
  const [forced] = await Promise.all([
    git.call(['ls-files', '-z', '--cached', '--ignored', '--exclude-standard']),
    addAll(git, env),
  ]);
  if (forced.stdout.length > 0)
    await git.call(['update-index', '--add', '--remove', '-z', '--stdin'], { env, input: forced.stdout });
  return git.text(['write-tree'], { env });
}

async function addAll(git: GitRunner, env: Environment, depth = 0): Promise<void> {
  const args = ['add', '--all', '--sparse', '--ignore-errors'];
  const added = await git.call(args, { env, accept: [0, 1] });
  if (!MET_NESTED.test(added.stderr) || depth === MAX_NESTING) {
    if (added.code !== 0) throw gitError(args, git.folder, added);
    return;
  }
  // Git goes into a folder of which the index has a file, whatever else that folder is. The next round drops the file.
  const [tracked, untracked, blob] = await Promise.all([
    git.fields(['ls-files', '-z', '--stage'], { env }),
    git.fields(['ls-files', '-z', '--others', '--exclude-standard'], { env }),
    git.text(['hash-object', '-w', '--stdin'], { input: '' }),
  ]);
  const folders = [
    ...tracked.filter((line) => line.startsWith(GITLINK)).map((line) => `${line.slice(line.indexOf('\t') + 1)}/`),
    ...untracked.filter((path) => path.endsWith('/')),
  ];
  const after = { mode: '100644', id: blob };
  const standIns = folders.flatMap((folder) => [{ path: folder.slice(0, -1) }, { path: `${folder}.drover`, after }]);
  await putEntries(git, standIns, blob.length, env);
  return addAll(git, env, depth + 1);
}

async function putEntries(git: GitRunner, wanted: readonly Entry[], idLength: number, env: Environment) {
  const lines = wanted.map(({ path, after }) => `${after?.mode ?? 0} ${after?.id ?? '0'.repeat(idLength)}\t${path}\0`);
  await git.call(['update-index', '-z', '--index-info'], { env, input: lines.join('') });
}

export async function applyMirror(git: GitRunner, { id, from, to, branch }: MirrorChange): Promise<boolean> {
  const { gitDir, head } = await position(git);
  if ((await textOf(join(gitDir, APPLIED))) === id) return true;
  const moves = from.head !== to.head || from.merging.join() !== to.merging.join();
  if (moves && head !== from.head && head !== to.head) return false;
  if (from.tree !== to.tree && !(await changeFiles(git, gitDir, from.tree, to.tree))) return false;
  if (moves && branch !== undefined) {
    await git.call(['update-ref', BRANCHES + branch, head], { ownRef: BRANCHES + branch });
    await git.call(['symbolic-ref', 'HEAD', BRANCHES + branch]);
  }
  if (moves) await setState(git, head, to);
  await replaceFile(join(gitDir, APPLIED), id);
  return true;
}

function changeFiles(git: GitRunner, gitDir: string, from: string, to: string): Promise<boolean> {
  const args = ['read-tree', '-m', '-u', '--no-recurse-submodules', '--no-sparse-checkout', from, to];
  return withMirrorIndex(git, gitDir, async (env) => {
    await addAll(git, env);
    const read = await git.call(args, { env, limitMs: CHECKOUT_LIMIT_MS, changes: git.folder, accept: 'any' });
    if (read.code === 0 || /would be (overwritten|removed)|not uptodate/.test(read.stderr)) return read.code === 0;
    throw new DroverError('git_failed', `Could not bring the files in ${git.folder} up to date: ${read.output}`);
  });
}

export async function partlyApplied(git: GitRunner, from: string, offered: string, receiver: string): Promise<string> {
  const [changes, lacking] = await Promise.all([entries(git, from, offered), entries(git, offered, receiver)]);
  const differs = new Set(lacking.map(({ path }) => path));
  const arrived = changes.filter(({ path }) => !differs.has(path));
  if (arrived.length === 0) return from;
  return withIndexCopy(git, (await position(git)).gitDir, async (env) => {
    await git.call(['read-tree', '--reset', '--no-sparse-checkout', from], { env });
    await putEntries(git, arrived, from.length, env);
    return git.text(['write-tree'], { env });
  });
}
