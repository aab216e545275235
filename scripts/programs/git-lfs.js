import { join } from 'node:path';
import { fromCondaForge, fromDebian, installOnce, linkForTests, onPath } from './sources.js';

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

export const linkGitLfs = async () =>
  linkForTests(onPath('git-lfs') ?? (await installOnce('git-lfs', sources, ADVICE)));
