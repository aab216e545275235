// What a commit needs, tried with nobody at the keyboard and with no commit made.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runProgram } from '../processes/run-program';
import { refusalByHook, signedCommit } from './commits';
import { commitRefused, hookOptions, outputOfRefusal } from './hooks';
import { position, treeOf } from './refs';
import { NO_PROMPTS } from './remotes';
import type { GitRunner } from './runner';
import { hooksInSandbox } from './sandboxed';

/** A key that wants a touch or a passphrase may wait for ever. */
const SIGNING_LIMIT_MS = 20_000;
/** With none of these, gpg has nowhere to ask for a passphrase. */
const NOBODY_THERE = { ...NO_PROMPTS, DISPLAY: '', WAYLAND_DISPLAY: '', GPG_TTY: '', DBUS_SESSION_BUS_ADDRESS: '' };

/** `post-commit` is left out, since it may push or notify. */
export async function tryHooks(git: GitRunner, message: string, limitMs: number): Promise<void> {
  const { gitDir, head } = await position(git);
  if (git.isConfined) {
    await hooksInSandbox(git, message, limitMs, await treeOf(git, head)).catch(async (error: unknown) => {
      const output = outputOfRefusal(error);
      throw output === undefined ? error : await refusalByHook(git, output, message, limitMs);
    });
    return;
  }
  const file = join(gitDir, 'COMMIT_EDITMSG');
  await writeFile(file, `${message}\n`);
  const run = [...(await hookOptions(git)), 'hook', 'run', '--ignore-missing'];
  for (const hook of [['pre-commit'], ['prepare-commit-msg', '--', file, 'message'], ['commit-msg', '--', file]]) {
    const result = await git.call([...run, ...hook], { accept: 'any', limitMs });
    if (result.code !== 0) throw commitRefused(result, hook[0] === 'commit-msg' ? 'message' : 'files');
  }
}

export async function trySigning(git: GitRunner): Promise<'off' | 'works' | 'cached'> {
  const setting = (...args: string[]) => git.text(['config', '--get', ...args], { accept: [0, 1] });
  if ((await setting('--type=bool', 'commit.gpgSign')) !== 'true') return 'off';
  const tree = await treeOf(git, (await position(git)).head);
  const commit = await signedCommit(git, tree, [], 'Try signing\n', SIGNING_LIMIT_MS, NOBODY_THERE);
  if (!['', 'openpgp'].includes(await setting('gpg.format'))) return 'works';
  const key = await git.text(['log', '-1', '--format=%GF', commit], { accept: 'any' });
  return key && (await hasPassphrase(git, (await setting('gpg.program')) || 'gpg', key)) ? 'cached' : 'works';
}

/** gpg's agent forgets a passphrase after ten minutes, unless it is told otherwise. */
async function hasPassphrase({ environment: env }: GitRunner, gpg: string, fingerprint: string): Promise<boolean> {
  const ask = (command: string, ...args: string[]) =>
    runProgram({ command, args, env, timeoutMs: SIGNING_LIMIT_MS }).then(
      ({ stdout }) => stdout,
      () => '',
    );
  const keys = await ask(gpg, '--batch', '--with-colons', '--with-keygrip', '--list-secret-keys', fingerprint);
  const grip = /^grp:+(\w+):/m.exec(keys.slice(keys.indexOf(`:${fingerprint}:`)))?.[1];
  return (
    grip !== undefined && /^S KEYINFO( \S+){5} P /m.test(await ask('gpg-connect-agent', `KEYINFO ${grip}`, '/bye'))
  );
}
