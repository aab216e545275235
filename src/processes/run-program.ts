import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { DroverError } from '../base/errors';
import { formatDuration, tail } from '../base/text';
import type { Output, Program } from '../engine/ports/executor';
import { IN_OWN_GROUP, signalGroup } from './signals';

const MAX_OUTPUT = 4_000_000;
/** A daemon that left the group can hold the pipes open for ever. What the program wrote is read long before this. */
const DRAIN_MS = 1000;

/** Runs a program with no terminal. However it ends, its process group has ended before this settles. */
export async function runProgram(run: Program, signal?: AbortSignal): Promise<Output> {
  signal?.throwIfAborted();
  const { command, args, cwd, env, timeoutMs } = run;
  const child = spawn(command, args, { cwd, env, ...IN_OWN_GROUP });
  const outputs = Promise.all([collect(child.stdout), collect(child.stderr)]);
  // A program may exit without reading its input.
  child.stdin.on('error', () => undefined).end(run.stdin);
  const end = (): void => {
    signalGroup(child, 'SIGKILL');
    setTimeout(() => [child.stdout, child.stderr].forEach((stream) => stream.destroy()), DRAIN_MS).unref();
  };
  const timeout = AbortSignal.timeout(timeoutMs);
  for (const each of [timeout, signal]) each?.addEventListener('abort', end);
  try {
    const [[stdout, stderr]] = await Promise.all([outputs, once(child, 'exit').then(end)]);
    signal?.throwIfAborted();
    if (!timeout.aborted) return { code: child.exitCode, stdout, stderr };
    throw new DroverError('program_timeout', `${command} gave no answer in ${formatDuration(timeoutMs)}.`, {
      stdout,
      stderr,
    });
  } finally {
    for (const each of [timeout, signal]) each?.removeEventListener('abort', end);
  }
}

function collect(stream: Readable): Promise<string> {
  let text = '';
  stream.setEncoding('utf8').on('data', (chunk: string) => (text = tail(text + chunk, MAX_OUTPUT)));
  return new Promise((resolve, reject) => stream.on('error', reject).on('close', () => resolve(text)));
}
