import { join } from 'node:path';
import { fromCondaForge, fromDebian, installOnce, linkForTests, onPath } from './sources.js';

const ADVICE = 'Install it (`sudo apt-get install bubblewrap`), then try again.';

const sources = [
  {
    name: 'debian',
    command: (folder) => join(folder, 'usr/bin/bwrap'),
    install: (folder) => fromDebian(folder, 'bubblewrap'),
  },
  {
    name: 'conda-forge',
    command: (folder) => join(folder, 'bin/bwrap'),
    install: (folder) => fromCondaForge(folder, 'bubblewrap'),
  },
];

/** Tests build their PATH from nothing, so bwrap is linked into .cache/sandbox-bin, which sandboxed ones put on it. Only Linux has it. */
export async function linkBubblewrap() {
  if (process.platform !== 'linux') return;
  const program = onPath('bwrap') ?? (await installOnce('bubblewrap', sources, ADVICE));
  linkForTests(program, 'sandbox-bin');
}
