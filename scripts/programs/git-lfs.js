import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { cache, fromCondaForge, fromDebian, installOnce, onPath } from './sources.js';

const ADVICE = 'Install it (`sudo apt-get install git-lfs`, or `brew install git-lfs`), then try again.';

const sources = [
  {
    name: 'conda-forge',
    command: (folder) => join(folder, 'bin/git-lfs'),
    install: (folder) => fromCondaForge(folder, 'git-lfs'),
  },
  {
    name: 'debian',
    command: (folder) => join(folder, 'usr/bin/git-lfs'),
    install: (folder) => fromDebian(folder, 'git-lfs'),
  },
];

/** Tests build their PATH from nothing, so git-lfs is linked into .cache/bin, which they put on it. */
export async function linkGitLfs() {
  const program = onPath('git-lfs') ?? (await installOnce('git-lfs', sources, ADVICE));
  const link = join(cache, 'bin', basename(program));
  if (program === link) return;
  mkdirSync(join(cache, 'bin'), { recursive: true });
  rmSync(link, { force: true });
  symlinkSync(program, link);
}
