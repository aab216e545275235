// What a worker finds out about the machine that it is on.
import { constants } from 'node:fs';
import { access, mkdir, readdir, readFile, rm, stat, utimes } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Environment } from '../../../base/environment';
import { parseJson } from '../../../base/text';
import { DAY_MS } from '../../../base/time';
import { runProgram } from '../../../processes/run-program';

const LOGIN_SHELL_WAIT_MS = 8000;
const MARK = '__DROVER_ENV__';
/** These are true of this connection or this shell only, and a task outlives both. */
const PASSING = /^(SSH_(CLIENT|CONNECTION|TTY)|PWD|OLDPWD|SHLVL|_|PS1|XDG_SESSION_\w+)$/;
const UNUSED_VERSION_MS = 30 * DAY_MS;

/** The variables that a person would have on logging in. In a pod, those of its image and its spec. */
export async function accountEnvironment(root: string): Promise<Environment> {
  const own = process.env as Environment;
  const env = { ...own, ...(own.SSH_CONNECTION && own.SHELL && (await loginEnvironment(own.SHELL, own))) };
  const kept = Object.entries(env).filter(([name]) => !PASSING.test(name));
  return { ...Object.fromEntries(kept), HOME: await usableHome(env.HOME ?? homedir(), root) };
}

async function loginEnvironment(shell: string, env: Environment): Promise<Environment | undefined> {
  const print = `exec "$DROVER_NODE" -p '"\\n${MARK}" + JSON.stringify({ ...process.env, DROVER_NODE: undefined })'`;
  const program = { command: shell, args: ['-ilc', print], env: { ...env, DROVER_NODE: process.execPath } };
  const ran = await runProgram({ ...program, timeoutMs: LOGIN_SHELL_WAIT_MS }).catch(() => undefined);
  return parseJson(ran?.stdout.split(`\n${MARK}`)[1]?.split('\n')[0] ?? '') as Environment | undefined;
}

/** An image need not know the account that its pod runs as. */
async function usableHome(home: string, root: string): Promise<string> {
  const isWritable = await access(home, constants.W_OK).then(
    () => true,
    () => false,
  );
  if (!isWritable) await mkdir(join(root, 'home'), { recursive: true });
  return isWritable ? home : join(root, 'home');
}

/** How many processes of this container the kernel has killed for want of memory. */
export async function memoryKills(): Promise<number> {
  const files = ['/sys/fs/cgroup/memory.events', '/sys/fs/cgroup/memory/memory.oom_control'];
  const texts = await Promise.all(files.map((file) => readFile(file, 'utf8').catch(() => '')));
  return Number(/^oom_kill (\d+)/m.exec(texts.join(''))?.[1] ?? 0);
}

/** `own` is the folder of this version. */
export async function removeOldVersions(own: string): Promise<void> {
  await utimes(own, new Date(), new Date());
  for (const folder of (await readdir(dirname(own))).map((name) => join(dirname(own), name)))
    if (Date.now() - (await stat(folder)).mtimeMs > UNUSED_VERSION_MS) await rm(folder, { recursive: true });
}
