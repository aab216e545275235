import type { ChildProcess } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { finished } from 'node:stream/promises';
import { simpleGit } from 'simple-git';
import type { Environment } from '../base/environment';
import { signalDescendants } from '../processes/signals';
import type { Outcome } from './faults';

/** A hook may leave a daemon that holds git's output open. This long after git exits, its own output has been read. */
const STRAGGLER_MS = 500;

interface Run {
  readonly folder: string;
  readonly args: readonly string[];
  readonly env: Environment;
  readonly input?: string;
  readonly runsHooks: boolean;
  /** Ends git and all that it started. */
  readonly signal: AbortSignal;
}

/** Resolves with the exit code, whatever it is: left to itself, simple-git takes a silent failure for success. */
export async function runGit({ folder, args, env, input, runsHooks, signal }: Run): Promise<Outcome> {
  // simple-git hands out a process's streams but not the process, and would leave a hook's children running.
  const spawned: ChildProcess[] = [];
  const notice = (message: unknown) => void spawned.push((message as { process: ChildProcess }).process);
  let child: ChildProcess | undefined;
  let allRead: Promise<unknown> | undefined;
  let patience: NodeJS.Timeout | undefined;
  // On SIGTERM git removes its lock files.
  const end = () => child && signalDescendants(child, 'SIGTERM');
  subscribe('child_process', notice);
  signal.addEventListener('abort', end);
  try {
    const exited = new Promise<{ exitCode: number; stdOut: Buffer[]; stdErr: Buffer[] }>((resolve, reject) => {
      const git = simpleGit({
        baseDir: folder,
        // The environment is the user's own, so their ssh command, credential helper and the like are wanted.
        allowEnvironment: Object.keys(env),
        allowConfig: ['*'],
        // Otherwise simple-git sets a variable that makes git refuse abbreviated options inside the user's hooks.
        unsafe: { allowAbbreviatedOptions: true },
        // Turning either off leaks a promise for each call, so the rest of the output is waited for below.
        completion: { onClose: true, onExit: true },
        input: () => input,
        errors(_error, result) {
          resolve(result);
          return undefined;
        },
      });
      git.env(env).outputHandler((_command, stdout, stderr) => {
        child = spawned.find((each) => each.stdout === stdout);
        unsubscribe('child_process', notice);
        allRead = Promise.allSettled([finished(stdout), finished(stderr)]);
        if (signal.aborted) end();
        // After a call that printed nothing, simple-git sleeps for 50 ms. An empty chunk spares each checkpoint several.
        queueMicrotask(() => stderr.emit('data', Buffer.alloc(0)));
      });
      git.raw([...args]).catch(reject);
    });
    const { exitCode, stdOut, stdErr } = await exited;
    const stragglers = new Promise((resolve) => (patience = runsHooks ? setTimeout(resolve, STRAGGLER_MS) : undefined));
    await Promise.race([allRead, stragglers]);
    return { code: exitCode, stdout: Buffer.concat(stdOut), stderr: Buffer.concat(stdErr).toString() };
  } finally {
    clearTimeout(patience);
    unsubscribe('child_process', notice);
    signal.removeEventListener('abort', end);
    for (const stream of child?.stdio ?? []) stream?.destroy();
  }
}
