import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import which from 'which';
import { DroverError, messageOf } from '../base/errors';
import { plainText, tail } from '../base/text';
import { MINUTE_MS } from '../base/time';
import type { PullRequest, Upstream } from '../engine/ports/git';
import { wordsOf } from './faults';
import type { Funnel } from './funnel';
import { resolve } from './refs';

/** Long enough for a large push and its hook; short enough that a dead network frees the merge queue. */
const NETWORK_LIMIT_MS = 5 * MINUTE_MS;

export async function upstream(git: Funnel, branch: string): Promise<Upstream | undefined> {
  const setting = (name: string) => git.text(['config', '--get', `branch.${branch}.${name}`], { accept: [0, 1] });
  const [remotes, tracked, ref] = await Promise.all([git.lines(['remote']), setting('remote'), setting('merge')]);
  if (remotes.includes(tracked) && ref) return { remote: tracked, branch: ref.replace(/^refs\/heads\//, '') };
  const remote = remotes.length === 1 ? remotes[0] : remotes.find((name) => name === 'origin');
  return remote === undefined ? undefined : { remote, branch };
}

export async function fetch(git: Funnel, { remote, branch }: Upstream): Promise<string | undefined> {
  const tracking = `refs/remotes/${remote}/${branch}`;
  const args = ['fetch', '--quiet', '--no-tags', '--no-write-fetch-head', remote, `+refs/heads/${branch}:${tracking}`];
  const outcome = await git.call(args, { accept: 'any', limitMs: NETWORK_LIMIT_MS });
  if (outcome.code === 0) return resolve(git, tracking);
  if (outcome.stderr.includes("couldn't find remote ref")) return undefined;
  throw new DroverError('fetch_failed', `${branch} could not be fetched from ${remote}: ${wordsOf(outcome)}`);
}

export async function push(git: Funnel, commit: string, { remote, branch }: Upstream): Promise<void> {
  const args = ['push', '--quiet', remote, `${commit}:refs/heads/${branch}`];
  const outcome = await git.call(args, { accept: 'any', limitMs: NETWORK_LIMIT_MS });
  if (outcome.code !== 0)
    throw new DroverError('push_failed', `${branch} could not be pushed to ${remote}: ${wordsOf(outcome)}`);
}

async function findGh(git: Funnel): Promise<string> {
  const program = await which('gh', { path: git.environment.PATH ?? git.environment.Path, nothrow: true });
  if (program) return program;
  throw new DroverError('gh_missing', 'A pull request needs the GitHub CLI. Install gh and run "gh auth login".');
}

export async function openPullRequest(
  git: Funnel,
  { remote, commit, head, base, title, body, draft }: PullRequest,
): Promise<string> {
  const program = await findGh(git);
  await push(git, commit, { remote, branch: head });
  const args = ['pr', 'create', `--head=${head}`, `--base=${base}`, `--title=${title}`, '--body-file=-'];
  const running = promisify(execFile)(program, draft ? [...args, '--draft'] : args, {
    cwd: git.folder,
    env: { ...git.environment, GH_PROMPT_DISABLED: '1' },
    timeout: NETWORK_LIMIT_MS,
    signal: git.signal,
  });
  running.child.stdin?.on('error', () => undefined).end(body);
  try {
    return (await running).stdout.trim().split('\n').at(-1) ?? '';
  } catch (error) {
    const words =
      error instanceof Error && 'stderr' in error && error.stderr ? (error.stderr as string) : messageOf(error);
    const existing = /already exists:\s*(https?:\S+)/.exec(words)?.[1];
    if (existing) return existing;
    throw new DroverError('gh_failed', `gh could not open the pull request: ${tail(plainText(words).trim(), 2000)}`);
  }
}
