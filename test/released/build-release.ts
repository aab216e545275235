import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../cli/drover';

const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, stdio: 'pipe' });
const packagesOf = (folder) => JSON.parse(readFileSync(join(folder, 'package-lock.json'), 'utf8')).packages;

/** Whether every package that the release runs on is installed here too, in the same version. */
function canUseOurPackages(release) {
  const ours = packagesOf(root);
  return Object.entries(packagesOf(release)).every(
    ([path, { dev, optional, version }]) =>
      !path || dev || optional || (ours[path]?.version === version && existsSync(join(root, path))),
  );
}

/** Builds the command of a released commit, once, and returns its path. */
export function releasedCommand(commit) {
  const folder = join(root, '.cache/released', commit);
  const command = join(folder, 'dist/drover.cjs');
  if (existsSync(command)) return command;
  if (spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: root }).status !== 0)
    throw new Error(`This clone does not have the released commit ${commit}. Run "git fetch --unshallow".`);

  mkdirSync(join(root, '.cache/released'), { recursive: true });
  const draft = mkdtempSync(`${folder}.`);
  try {
    const parts = ['src', 'scripts', 'package.json', 'package-lock.json', 'tsconfig.json'];
    run(root, 'git', 'archive', `--output=${join(draft, 'source.tar')}`, commit, ...parts);
    run(draft, 'tar', '-xf', 'source.tar');
    if (canUseOurPackages(draft)) symlinkSync(join(root, 'node_modules'), join(draft, 'node_modules'));
    // The build's own tools are still found in this project's node_modules, further up.
    else run(draft, 'npm', 'ci', '--omit=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline');
    run(draft, process.execPath, 'scripts/build.js', 'drover', 'keeper', 'hook');
    mkdirSync(folder, { recursive: true });
    renameSync(join(draft, 'dist'), join(folder, 'dist'));
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return command;
}
