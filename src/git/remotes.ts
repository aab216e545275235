import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { DroverError } from '../base/errors';
import { MINUTE_MS } from '../base/time';
import { trackingRef } from '../core/workspace/refs';
import type { Remote, Upstream } from '../engine/ports/git';
import { isAncestor, resolve } from './refs';
import type { GitRunner } from './runner';

/** Long enough for a large push and its hook; short enough that a dead network frees the merge queue. */
export const NETWORK_LIMIT_MS = 5 * MINUTE_MS;

/** Tasks are waiting for this one, and can do without it. */
const UNATTENDED_LIMIT_MS = 20_000;

/** Git has no terminal here. These stop it, ssh and the credential manager from opening a window instead. */
export const NO_PROMPTS = { GIT_ASKPASS: '', SSH_ASKPASS_REQUIRE: 'never', GCM_INTERACTIVE: 'never' };

export async function remotes(git: GitRunner, branch?: string): Promise<Remote[]> {
  const [listed, entries] = await Promise.all([
    git.lines(['remote', '--verbose']),
    git.fields(['config', '-z', '--get-regexp', String.raw`^remote\.|\.pushremote$`], { accept: [0, 1] }),
  ]);
  const config = new Map(entries.map((entry) => entry.split('\n', 2) as [string, string]));
  const pushRemote = config.get(`branch.${branch ?? ''}.pushremote`) ?? config.get('remote.pushdefault');
  return listed.flatMap((line) => {
    const [, name, url = ''] = /^(.*?)\t(.*) \(fetch\)/.exec(line) ?? [];
    if (name === undefined) return [];
    const prefix = `remote.${name}.`;
    const own = [...config].flatMap(([key, value]) =>
      key.startsWith(prefix) ? [[key.slice(prefix.length), value] as const] : [],
    );
    return { name, url, takesPushes: name === pushRemote, settings: Object.fromEntries(own) };
  });
}

export async function upstream(git: GitRunner, branch: string): Promise<Upstream | undefined> {
  const setting = (name: string) => git.text(['config', '--get', `branch.${branch}.${name}`], { accept: [0, 1] });
  const names = await git.lines(['remote']);
  if (names.length === 0) return undefined;
  const [tracked, ref] = await Promise.all([setting('remote'), setting('merge')]);
  if (names.includes(tracked) && ref) return { remote: tracked, branch: ref.replace(/^refs\/heads\//, '') };
  const remote = names.length === 1 ? names[0] : names.find((name) => name === 'origin');
  return remote === undefined ? undefined : { remote, branch };
}

export async function fetch(
  git: GitRunner,
  { remote, branch }: Upstream,
  { unattended } = { unattended: false },
): Promise<string | undefined> {
  const tracking = trackingRef({ remote, branch });
  const refspec = `+refs/heads/${branch}:${tracking}`;
  // The reflog is what remembers a commit that was force-pushed away.
  const args = [
    '-c',
    'core.logAllRefUpdates=true',
    'fetch',
    '--quiet',
    '--no-tags',
    '--no-write-fetch-head',
    '--',
    remote,
    refspec,
  ];
  const patience = unattended ? { limitMs: UNATTENDED_LIMIT_MS, env: NO_PROMPTS } : { limitMs: NETWORK_LIMIT_MS };
  const result = await git.call(args, { accept: 'any', ...patience });
  if (result.code === 0) return resolve(git, tracking);
  if (result.stderr.includes("couldn't find remote ref")) return undefined;
  throw new DroverError('fetch_failed', `${branch} could not be fetched from ${remote}: ${result.output}`);
}

export async function push(
  git: GitRunner,
  commit: string,
  { remote, branch }: Upstream,
  expected?: string,
): Promise<void> {
  // A lease would also allow a forced push, so it is taken only for a commit that needs none.
  const leased = expected !== undefined && (await isAncestor(git, expected, commit));
  const lease = leased ? [`--force-with-lease=refs/heads/${branch}:${expected}`] : [];
  if (git.isConfined) await pushLargeFiles(git, remote, commit);
  const args = ['push', '--quiet', ...lease, '--', remote, `${commit}:refs/heads/${branch}`];
  const result = await git.call(args, {
    accept: 'any',
    limitMs: NETWORK_LIMIT_MS,
    changes: `${git.folder} ${remote} ${branch}`,
  });
  if (result.code !== 0)
    throw new DroverError('push_failed', `${branch} could not be pushed to ${remote}: ${result.output}`);
}

/** Git LFS uploads its files from a hook, and a sandboxed task's push runs none. */
async function pushLargeFiles(git: GitRunner, remote: string, commit: string): Promise<void> {
  if (!existsSync(join(await git.commonDir(), 'lfs', 'objects'))) return;
  const result = await git.call(['lfs', 'push', remote, commit], { accept: 'any', limitMs: NETWORK_LIMIT_MS });
  if (result.code !== 0)
    throw new DroverError('push_failed', `Its large files could not be pushed to ${remote}: ${result.output}`);
}
