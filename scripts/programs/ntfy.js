import { join } from 'node:path';
import { fromCondaForge, installOnce, onPath } from './sources.js';

const ADVICE = 'Put ntfy 2.16 or later, with its server, on PATH (see https://docs.ntfy.sh/install/), then try again.';

const sources = [
  {
    name: 'conda-forge',
    command: (folder) => join(folder, 'bin/ntfy'),
    install: (folder) => fromCondaForge(folder, 'ntfy'),
  },
];

export const findNtfy = async () => onPath('ntfy') ?? (await installOnce('ntfy', sources, ADVICE));
