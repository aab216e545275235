import { join } from 'node:path';
import { fromCondaForge, installOnce, onPath } from './sources.js';

const sources = [
  {
    name: 'conda-forge',
    command: (folder) => join(folder, 'bin/pwsh'),
    install: (folder) => fromCondaForge(folder, 'powershell'),
  },
];

export const findPowerShell = async () =>
  onPath('pwsh') ?? (await installOnce('powershell', sources, 'Put pwsh on PATH, then try again.'));
