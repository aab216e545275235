// A sparse checkout has only some folders, and marks every other file `skip-worktree`.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../base/environment';
import { stagedEntries } from './entries';
import { position } from './refs';
import type { GitRunner } from './runner';

const isSparse = (gitDir: string) => existsSync(join(gitDir, 'info', 'sparse-checkout'));

/** Git takes a task's own files off the disk if they are outside those folders, and its check needs them. */
export async function checkOutChanged(git: GitRunner, since: string): Promise<void> {
  if (!isSparse((await position(git)).gitDir)) return;
  const missing = (await stagedEntries(git, since)).filter(
    ({ path, after }) => after && !existsSync(join(git.folder, path)),
  );
  const input = missing.map(({ path }) => `${path}\0`).join('');
  const args = ['checkout-index', '--ignore-skip-worktree-bits', '-z', '--stdin'];
  if (input) await git.call(args, { input, changes: git.folder });
}

/** Git overlooks a file that is marked `assume-unchanged` or `skip-worktree`, though a check reads it as it is. */
export async function clearMarks(git: GitRunner, gitDir: string, env?: Environment): Promise<void> {
  const listed = await git.fields(['ls-files', '-z', '-v'], { env });
  // In a sparse checkout git itself clears the second mark from any file that is present.
  const marks = { '--no-assume-unchanged': /^[a-z]/, ...(!isSparse(gitDir) && { '--no-skip-worktree': /^s/i }) };
  for (const [flag, tag] of Object.entries(marks)) {
    const input = listed.flatMap((line) => (tag.test(line) ? `${line.slice(2)}\0` : [])).join('');
    if (input) await git.call(['update-index', flag, '-z', '--stdin'], { env, input });
  }
}
