import { DroverError, messageOf } from '../../base/errors';
import { tail } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { TaskRepo } from '../../core/workspace/workspace';
import type { Command, CommandResult, Commands } from '../sessions/commands';
import type { Ledger } from '../state/ledger';

/** A teardown stops containers or drops a database. One that hangs must not keep a task from being removed. */
const TEARDOWN_LIMIT_MS = 5 * MINUTE_MS;
/** A command that was cut off from outside, as by a reboot, says nothing about itself, so it gets further tries. */
const MAX_TRIES = 3;
const MAX_OUTPUT = 2000;

/** Runs a command that is safe to repeat. */
export async function runToEnd(
  commands: Commands,
  task: string,
  command: Command,
  signal: AbortSignal,
): Promise<CommandResult> {
  for (let tries = 1; ; tries++) {
    const result = await commands.run(task, { ...command, key: `${command.key}:${tries}` }, signal);
    if (result.exit.cause !== 'lost' || tries === MAX_TRIES) return result;
  }
}

/** Runs a repository's `setup` once for each `key`, or rejects with `setup_failed`. */
export async function runSetup(
  commands: Commands,
  task: string,
  { repo, row }: TaskRepo,
  key: string,
  signal: AbortSignal,
) {
  const command = repo.settings.setup;
  if (command === undefined || row.worktree === undefined) return;
  const env = { DROVER_CHECKOUT: repo.path };
  const request = { key: `setup:${key}`, kind: 'setup', command, cwd: row.worktree, env } as const;
  const { ok, ending, output, session } = await runToEnd(commands, task, request, signal);
  if (ok) return;
  const message = `The setup command "${command}" ${ending} in ${row.worktree}.\n${tail(output, MAX_OUTPUT)}`;
  throw new DroverError('setup_failed', message.trim(), { session });
}

/** A teardown that fails is put on the timeline, and the removal goes on. */
export async function runTeardown(
  { commands, ledger }: { commands: Commands; ledger: Ledger },
  task: string,
  { repo, row }: TaskRepo,
  signal: AbortSignal,
): Promise<void> {
  const command = repo.settings.teardown;
  if (command === undefined || row.worktree === undefined || row.build === undefined) return;
  const request = {
    key: `teardown:${row.build}`,
    kind: 'teardown',
    command,
    cwd: row.worktree,
    env: { DROVER_CHECKOUT: repo.path },
    deadlineAtMs: Date.now() + TEARDOWN_LIMIT_MS,
  } as const;
  try {
    const { ok, ending, output, session } = await commands.run(task, request, signal);
    if (!ok) ledger.note(task, { kind: 'warning', text: `The teardown command ${ending}.`, detail: output, session });
  } catch (error) {
    signal.throwIfAborted();
    ledger.note(task, { kind: 'warning', text: `The teardown command did not run: ${messageOf(error)}` });
  }
}
