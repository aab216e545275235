import { readdir, readFile, readlink, rm, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { GitRunner } from './runner';

/** Where the system cannot tell whether git is running, a lock counts as stale once it is unchanged for this long. */
const STALE_LOCK_MS = 5000;
/** An editor runs git in the user's checkout all the time, but each call is soon over. */
const LOOKS_FOR_QUIET = 30;
const BETWEEN_LOOKS_MS = 100;

/** Removes the locks that a killed git left in a worktree. Usually there are none, so it starts no process. */
export async function clearStaleLocks(git: GitRunner, branch: string | undefined): Promise<string[]> {
  const gitDir = (await git.link())?.gitDir;
  if (gitDir === undefined) return [];
  const own = (await readdir(gitDir).catch(() => []))
    .filter((name) => name.endsWith('.lock'))
    .map((name) => join(gitDir, name));
  const locks = branch === undefined ? own : [...own, join(gitDir, '..', '..', 'refs', 'heads', `${branch}.lock`)];
  return (await removeIfStale(git, locks)) ?? [];
}

/** The same for the user's checkout, when a git of Drover's is known to have stopped there. */
export async function clearLocksOfKilledGit(git: GitRunner, locks: readonly string[]): Promise<void> {
  for (let looks = 0; looks < LOOKS_FOR_QUIET && !(await removeIfStale(git, locks)); looks++)
    await setTimeout(BETWEEN_LOOKS_MS);
}

/** Returns those that it removed, or nothing if a git that may hold them is running. */
async function removeIfStale({ folder, signal }: GitRunner, locks: readonly string[]): Promise<string[] | undefined> {
  const before = await Promise.all(locks.map(identityOf));
  if (before.every((identity) => identity === undefined)) return [];
  const running = await isGitRunningIn(folder);
  if (running) return undefined;
  if (running === undefined) await setTimeout(STALE_LOCK_MS, undefined, { signal });

  const after = await Promise.all(locks.map(identityOf));
  const stale = locks.filter((_, index) => after[index] !== undefined && after[index] === before[index]);
  await Promise.all(stale.map((lock) => rm(lock, { force: true })));
  return stale;
}

const identityOf = (path: string): Promise<string | undefined> =>
  stat(path).then(
    ({ ino, mtimeMs }) => `${ino} ${mtimeMs}`,
    () => undefined,
  );

/** A `git commit` that waits for its editor or a hook holds a lock for as long as it likes. */
export async function isGitRunningIn(folder: string): Promise<boolean | undefined> {
  if (process.platform !== 'linux') return undefined;
  for (const pid of (await readdir('/proc')).filter((name) => /^\d+$/.test(name))) {
    const cwd = await readlink(`/proc/${pid}/cwd`).catch(() => '');
    if (!(cwd + sep).startsWith(folder + sep)) continue;
    if ((await readFile(`/proc/${pid}/comm`, 'utf8').catch(() => '')).startsWith('git')) return true;
  }
  return false;
}
