import { join } from 'node:path';
import { fromCondaForge, installOnce, onPath } from './sources.js';

/** `name` is zsh or fish. */
export async function findShell(name) {
  const source = {
    name: 'conda-forge',
    command: (folder) => join(folder, 'bin', name),
    install: (folder) => fromCondaForge(folder, name),
  };
  return onPath(name) ?? (await installOnce(name, [source], 'Put it on PATH, then try again.'));
}
