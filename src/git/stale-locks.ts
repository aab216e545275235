import { readdir, readFile, readlink, rm, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Funnel } from './funnel';
import { linkedGitDir } from './ref-files';

/** Where the system cannot say whether a git is at work, a lock has to sit untouched for this long to count as left. */
const PATIENCE_MS = 5000;

/** It starts no process, since nearly always there is no lock. */
export async function clearStaleLocks({ folder, signal }: Funnel, branch: string | undefined): Promise<string[]> {
  const gitDir = await linkedGitDir(folder);
  if (gitDir === undefined) return [];
  const own = (await readdir(gitDir).catch(() => []))
    .filter((name) => name.endsWith('.lock'))
    .map((name) => join(gitDir, name));
  const locks = branch === undefined ? own : [...own, join(gitDir, '..', '..', 'refs', 'heads', `${branch}.lock`)];

  const before = await Promise.all(locks.map(identityOf));
  if (before.every((identity) => identity === undefined)) return [];
  const atWork = await isGitAtWork(folder);
  if (atWork) return [];
  if (atWork === undefined) await setTimeout(PATIENCE_MS, undefined, { signal });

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
async function isGitAtWork(folder: string): Promise<boolean | undefined> {
  if (process.platform !== 'linux') return undefined;
  for (const pid of (await readdir('/proc')).filter((name) => /^\d+$/.test(name))) {
    const cwd = await readlink(`/proc/${pid}/cwd`).catch(() => '');
    if (!(cwd + sep).startsWith(folder + sep)) continue;
    if ((await readFile(`/proc/${pid}/comm`, 'utf8').catch(() => '')).startsWith('git')) return true;
  }
  return false;
}
