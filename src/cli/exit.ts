import { CommanderError } from 'commander';
import { hasCode } from '../base/errors';
import { unlessAborted } from '../base/scope';
import { flushed, streams } from './output';

export const EXIT = { ok: 0, failed: 1, badInput: 2, interrupted: 130 } as const;

const BAD_FILE = ['invalid_task', 'unreadable_file', 'bad_recording'] as const;

const stop = new AbortController();

/** Aborts when the command is to stop: at Ctrl+C, a polite kill, or when nobody reads its output any more. */
export const interrupted = stop.signal;

export const interrupt = (): void => stop.abort();

/** A second signal of the same kind ends the process at once, which the store is built to survive. */
export function listenForInterrupts(): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => stop.abort());
  for (const stdout of [process.stdout, streams.stdout]) stdout.on('error', () => stop.abort());
  for (const stderr of [process.stderr, streams.stderr]) stderr.on('error', () => undefined);
}

/** What `work` gives, unless the command is interrupted first. */
export const unlessInterrupted = <Value>(work: Promise<Value>): Promise<Value> => unlessAborted(work, interrupted);

export function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.badInput;
  if (interrupted.aborted) return EXIT.interrupted;
  return hasCode(error, ...BAD_FILE) ? EXIT.badInput : EXIT.failed;
}

/** Ends the process once the reader has taken all that was written. */
export async function exit(): Promise<void> {
  await flushed();
  process.exit();
}
