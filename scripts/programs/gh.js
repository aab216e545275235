import { join } from 'node:path';
import { fromCondaForge, fromDebian, installOnce } from './sources.js';

// Neither is taken from PATH: the suites are about these two, a recent one and the oldest that is in wide use.

export const findRecentGh = () =>
  installOnce(
    'gh',
    [
      {
        name: 'conda-forge',
        command: (folder) => join(folder, 'bin/gh'),
        install: (folder) => fromCondaForge(folder, 'gh'),
      },
    ],
    'Put micromamba on PATH, then try again.',
  );

export const findDebiansGh = () =>
  installOnce(
    'gh',
    [
      {
        name: 'debian',
        command: (folder) => join(folder, 'usr/bin/gh'),
        install: (folder) => fromDebian(folder, 'gh'),
      },
    ],
    "These suites take it from Debian's packages.",
  );
