import { spawn, spawnSync, type ChildProcess, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { win32 } from 'node:path';
import { environmentFor, type Environment } from '../base/environment';
import { DroverError } from '../base/errors';
import { Scope } from '../base/scope';
import { formatDuration, tail } from '../base/text';
import type { Command, Output, Program } from '../engine/ports/executor';
import { findExecutable, windowsProgram } from './find-program';
import { sendSignal } from './process-table';

const MAX_OUTPUT = 4_000_000;
/** A daemon that left the group can keep the pipes open for ever. What the program wrote is read long before this. */
const DRAIN_MS = 1000;

const onWindows = process.platform === 'win32';

export type { Command };

/** A process group of its own, which `signalTree` needs and Ctrl+C does not reach. */
export const spawnOptions = ({ cwd, env }: Command) => ({
  cwd,
  env: environmentFor(process.platform, env),
  detached: !onWindows,
  windowsHide: true,
});

/** What to give `spawn`, which on Windows runs no batch file. One that is not on PATH gets a path where it fails. */
export function programOf({ command, env }: Command): string {
  if (!onWindows || win32.basename(command) !== command) return command;
  return findExecutable(command, { ...(process.env as Environment), ...env }, '.COM;.EXE') ?? windowsProgram(command);
}

/** Starts a program on pipes. A `start` of the caller's finds the program by its own rules. */
export function startProgram(command: Command, start?: typeof spawn): ChildProcessWithoutNullStreams {
  const child = (start ?? spawn)(start ? command.command : programOf(command), command.args, spawnOptions(command));
  // A program may exit without reading its input.
  child.stdin.on('error', () => undefined);
  return child;
}

interface WaitOptions {
  readonly stop: AbortSignal;
  /** What the program and its children are sent when `stop` aborts. */
  readonly stopWith: NodeJS.Signals;
  /** How long its pipes may stay open after it has exited. By default there is no limit. */
  readonly drainMs?: number;
}

/** Gives the exit code once all output has been read. Rejects if the program could not start. */
export async function waitForExit(child: ChildProcess, { stop, stopWith, drainMs }: WaitOptions) {
  const end = () => signalTree(child, stopWith);
  let drain: NodeJS.Timeout | undefined;
  if (drainMs !== undefined) child.once('exit', () => (drain = setTimeout(closePipes, drainMs, child)));
  stop.addEventListener('abort', end);
  try {
    await once(child, 'close');
    return child.exitCode;
  } finally {
    clearTimeout(drain);
    stop.removeEventListener('abort', end);
  }
}

export function closePipes(child: ChildProcess): void {
  for (const pipe of child.stdio) pipe?.destroy();
}

/** Runs a program to its end, and then kills whatever is left of its process group. */
export async function runProgram(program: Program, signal?: AbortSignal): Promise<Output> {
  signal?.throwIfAborted();
  const { command, stdin, timeoutMs } = program;
  const child = startProgram(program);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name]
      .setEncoding('utf8')
      .on('data', (text: string) => (output[name] = tail(output[name] + text, MAX_OUTPUT)));
  }
  child.once('exit', () => signalTree(child, 'SIGKILL'));
  child.stdin.end(stdin);

  const timeout = AbortSignal.timeout(timeoutMs);
  const scope = new Scope(signal, timeout);
  const exit = waitForExit(child, { stop: scope.signal, stopWith: 'SIGKILL', drainMs: DRAIN_MS });
  const code = await exit.finally(() => scope.end());
  signal?.throwIfAborted();
  if (!timeout.aborted) return { code, ...output };
  throw new DroverError('program_timeout', `${command} gave no answer in ${formatDuration(timeoutMs)}.`, output);
}

/**
 * Signals a child's process group, even after the child has ended, and the groups that its descendants have made, as
 * `timeout` does. Windows has no signals, so there the tree is killed.
 */
export function signalTree({ pid, exitCode, signalCode }: ChildProcess, signal: NodeJS.Signals): void {
  if (pid === undefined) return;
  const running = exitCode === null && signalCode === null;
  if (!onWindows) for (const leader of running ? withDescendants(pid) : [pid]) sendSignal(-leader, signal);
  else if (running) spawnSync(windowsProgram('taskkill.exe'), ['/pid', String(pid), '/t', '/f'], { windowsHide: true });
}

const withDescendants = (pid: number): number[] => [pid, ...childrenOf(pid).flatMap(withDescendants)];

function childrenOf(pid: number): number[] {
  let listed: string;
  try {
    listed = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8');
  } catch {
    const { error, stdout } = spawnSync('pgrep', ['-P', String(pid)], { encoding: 'utf8' });
    listed = error ? '' : stdout;
  }
  return listed.match(/\d+/g)?.map(Number) ?? [];
}
