import { gitError, type GitRunner } from './runner';
import { editedPaths, forgetMove, moveFolder, prepareMove, settle } from './unfinished-move';
import { DroverError, messageOf } from '../base/errors';
import { isAncestor, position, resolve } from './refs';
import { CHECKOUT_LIMIT_MS, worktrees } from './worktrees';
import { plainChanges } from './diffs';
import { overlap, pathsOf } from '../core/review/review';
import { nameFiles } from '../base/text';
import { existsSync } from 'node:fs';
import { lstat, readFile } from 'node:fs/promises';
import { join } from 'node:path';

const UNFINISHED = { MERGE_HEAD: 'merge', CHERRY_PICK_HEAD: 'cherry-pick', REVERT_HEAD: 'revert' };

export async function assertMovable(git: GitRunner, branch: string, from: string, to: string): Promise<void> {
  await settleMove(git);
  const checkout = await checkoutOf(git, branch);
  if (checkout) await assertClear(checkout, from, to);
}

export async function settleMove(git: GitRunner): Promise<void> {
  if (existsSync(await moveFolder(git))) await git.exclusively(() => settleOrExplain(git));
}

async function settleOrExplain(git: GitRunner, exited = false): Promise<void> {
  try {
    await settle(git, exited);
  } catch (error) {
    throw new DroverError(
      'checkout_busy',
      `a landing in ${git.folder} was cut short, and its files could not all be put back yet: ${messageOf(error)} Mend that, then land again.`,
    );
  }
}

export function moveBranch(git: GitRunner, branch: string, from: string, to: string): Promise<boolean> {
  const ref = `refs/heads/${branch}`;
  return git.exclusively(async () => {
    await settleOrExplain(git);
    const checkout = await checkoutOf(git, branch);
    if (checkout) await assertClear(checkout, from, to);
    // Each of these is one process that moves the files and the ref, so killing the engine cannot separate the two.
    const inCheckout = (await isAncestor(git, from, to))
      ? ['merge', '--quiet', '--ff-only', '--no-squash', '--no-autostash', '--no-overwrite-ignore', to]
      : ['checkout', '--quiet', '--no-overwrite-ignore', '-B', branch, to];
    const args = checkout ? inCheckout : ['update-ref', '-m', 'drover: land', ref, to, from];

    if ((await resolve(git, ref)) !== from) return false;
    const env = { GIT_REFLOG_ACTION: 'drover: land' };
    const options = { env, accept: 'any', limitMs: CHECKOUT_LIMIT_MS, changes: await moveFolder(git) } as const;
    if (checkout) await prepareMove(git, { checkout: checkout.folder, branch, from, to });
    const result = await (checkout ?? git).call(args, options);
    await (result.code === 0 ? forgetMove(git) : settleOrExplain(git, result.code > 0));
    // The exit code is not enough: a hook can fail after the branch has moved.
    const now = await resolve(git, ref);
    if (now === from) throw gitError(args, (checkout ?? git).folder, result);
    return now !== undefined && isAncestor(git, to, now);
  });
}

/** The worktree that has the branch checked out, if any does. */
async function checkoutOf(git: GitRunner, branch: string): Promise<GitRunner | undefined> {
  const present = (await worktrees(git)).filter(({ missing, commit }) => !missing && commit !== undefined);
  const checkedOut = present.find((worktree) => worktree.branch === branch);
  if (checkedOut) return git.in(checkedOut.path);

  // A rebase detaches HEAD, and at its end writes the branch over whatever has landed meanwhile.
  for (const { path } of present.filter((worktree) => worktree.branch === undefined)) {
    const { gitDir } = await position(git.in(path));
    for (const folder of ['rebase-merge', 'rebase-apply']) {
      const rebased = await readFile(join(gitDir, folder, 'head-name'), 'utf8').catch(() => '');
      if (rebased.trim() === `refs/heads/${branch}`) throw busy(path, 'rebase');
    }
  }
  return undefined;
}

const busy = (path: string, operation: string) =>
  new DroverError('checkout_busy', `a ${operation} is under way in ${path}. Finish or abort it, then land again.`);

async function assertClear(checkout: GitRunner, from: string, to: string): Promise<void> {
  const { gitDir } = await position(checkout);
  for (const [file, operation] of Object.entries(UNFINISHED))
    if (existsSync(join(gitDir, file))) throw busy(checkout.folder, operation);

  const { files: incoming } = await plainChanges(checkout, from, to);
  const files = new Set(overlap(await editedPaths(checkout), pathsOf(incoming)));
  const renamed = new Set(incoming.flatMap(({ oldPath }) => oldPath?.toLowerCase() ?? []));
  // Status leaves out ignored files, and one of those can be where a new file is to go.
  for (const { path, status: kind } of incoming) {
    if (kind !== 'added' && kind !== 'renamed') continue;
    const present = await lstat(join(checkout.folder, path)).catch(() => undefined);
    const changesCase = renamed.has(path.toLowerCase());
    if (present && !present.isDirectory() && !changesCase) files.add(path);
  }
  if (files.size === 0) return;
  throw new DroverError(
    'checkout_dirty',
    `${nameFiles([...files])} ${files.size === 1 ? 'has' : 'have'} uncommitted changes in ${checkout.folder}. Commit or stash them, then land again.`,
    { files: [...files] },
  );
}
