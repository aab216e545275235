import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { git, scratch, writeFiles } from '../support/scratch';

export const read = (...path) => readFileSync(join(...path), 'utf8');

function script(folder, name, body) {
  writeFiles(folder, { [name]: `#!/bin/sh\n${body}\n` });
  chmodSync(join(folder, name), 0o755);
  return folder;
}

export const hook = (repo, name, body) => script(join(repo, '.git/hooks'), name, body);

/** What `npm install` does in a project that uses husky. */
export const installHusky = ({ repo, env }) =>
  execFileSync(process.execPath, [fileURLToPath(new URL('bin.js', import.meta.resolve('husky')))], { cwd: repo, env });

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

/** A task whose one command leaves it in review. */
export const running = (command, fields = {}) => ({ title: 'Work', steps: [{ run: command }], ...fields });

/** Queues such a task, and returns its detail once it is in review. */
export const finished = async (drover, command, fields = {}) =>
  drover.reach(await drover.add(running(command, fields)), 'review');

export const landOne = async (drover, { id }, options = {}) => (await drover.api.land({ tasks: [id], ...options }))[0];

export const changedPaths = async (drover, { id }, range = {}) =>
  (await drover.api.changes({ task: id, ...range })).repos.flatMap(({ files }) => files.map(({ path }) => path));

/** A `gh` that opens any pull request, in the environment to call with. */
export const withGh = ({ env }) => ({
  ...env,
  PATH: `${program('gh', 'cat > /dev/null; echo https://example.com/pull/1')}:${env.PATH}`,
});

export const branchesOf = (repo) => git(repo, 'for-each-ref', '--format=%(refname:short)', 'refs/heads').split('\n');

/** A repository's settings, as a file. JSON is YAML. */
export const configured = (settings) => ({ '.drover/config.yaml': JSON.stringify(settings) });

/** Gives a repository a remote that its branch tracks, and returns that with a second clone of it. */
export function withRemote(repo) {
  const [remote, theirs] = [scratch('remote'), scratch('clone')];
  git(remote, 'init', '-q', '--bare', '-b', 'trunk');
  git(repo, 'remote', 'add', 'hub', remote);
  git(repo, 'push', '-qu', 'hub', 'trunk');
  git(theirs, 'clone', '-q', remote, '.');
  return { remote, theirs };
}
