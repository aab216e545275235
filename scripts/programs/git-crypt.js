import { join } from 'node:path';
import { fromCondaForge, fromDebian, installOnce, linkForTests, onPath } from './sources.js';

const ADVICE = 'Install it (`sudo apt-get install git-crypt`, or `brew install git-crypt`), then try again.';

const sources = [
  {
    name: 'debian',
    command: (folder) => join(folder, 'usr/bin/git-crypt'),
    install: (folder) => fromDebian(folder, 'git-crypt'),
  },
  {
    name: 'conda-forge',
    command: (folder) => join(folder, 'bin/git-crypt'),
    install: (folder) => fromCondaForge(folder, 'git-crypt'),
  },
];

export const linkGitCrypt = async () =>
  linkForTests(onPath('git-crypt') ?? (await installOnce('git-crypt', sources, ADVICE)));
