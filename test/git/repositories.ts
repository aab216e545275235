import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { git, scratch, writeFiles } from '../support/scratch';

export const read = (...path) => readFileSync(join(...path), 'utf8');

function script(folder, name, body) {
  writeFiles(folder, { [name]: `#!/bin/sh\n${body}\n` });
  chmodSync(join(folder, name), 0o755);
  return folder;
}

export const hook = (repo, name, body) => script(join(repo, '.git/hooks'), name, body);

/** A new folder that holds one shell script. */
export const program = (name, body) => script(scratch('bin'), name, body);

/** Makes a branch with one more commit than HEAD, without touching the checkout. Returns the commit. */
export function branchWith(repo, name, files) {
  const folder = join(scratch(), 'side');
  git(repo, 'worktree', 'add', '-qb', name, folder);
  writeFiles(folder, files);
  git(folder, 'add', '-Af');
  git(folder, 'commit', '-qm', `Change ${name}`);
  git(repo, 'worktree', 'remove', folder);
  return git(repo, 'rev-parse', name);
}
