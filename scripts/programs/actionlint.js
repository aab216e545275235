import { join } from 'node:path';
import { fromCondaForge, installOnce, onPath } from './sources.js';

const sources = [
  {
    name: 'conda-forge',
    command: (folder) => join(folder, 'bin/actionlint'),
    install: (folder) => fromCondaForge(folder, 'actionlint'),
  },
];

export const findActionlint = async () =>
  onPath('actionlint') ?? (await installOnce('actionlint', sources, 'Put it on PATH, then try again.'));
