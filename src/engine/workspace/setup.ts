import { DroverError, messageOf } from '../../base/errors';
import { causeIn, nameFiles } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import type { TaskRepo } from '../../core/workspace/workspace';
import type { Commands } from '../sessions/commands';
import type { TaskSessions } from '../sessions/task-sessions';
import type { State } from '../state/state';
import { exclusionsOf, type GitFor } from './own-work';

/** A teardown stops containers or drops a database. One that hangs must not keep a task from being removed. */
const TEARDOWN_LIMIT_MS = 5 * MINUTE_MS;
const MAX_OUTPUT = 2000;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger'> {
  readonly gitFor: GitFor;
  readonly sessions: TaskSessions;
  readonly commands: Commands;
}

/** A repository's own `setup` and `teardown` commands. */
export class Setup {
  constructor(private readonly parts: Parts) {}

  /** Runs `setup` once for each `key`, or rejects with `setup_failed`. What it writes is not the task's work. */
  async run(task: string, { repo, row }: TaskRepo, key: string, signal: AbortSignal): Promise<void> {
    const { tasks, ledger, commands, sessions, gitFor } = this.parts;
    const command = repo.settings.setup;
    if (command === undefined || row.worktree === undefined) return;
    const env = { DROVER_CHECKOUT: repo.path };
    const request = { key: `setup:${key}`, kind: 'setup', command, cwd: row.worktree, env } as const;
    const git = (await gitFor(task))(row.worktree, signal);
    const exclusions = exclusionsOf(tasks.get(task), row);
    await git.beforeSetup(key, exclusions);
    const { ok, ending, output, session } = await commands.runToEnd(task, request, signal);
    await (await sessions.placeOf(task)).pull(signal);
    const written = await git.afterSetup(exclusions);
    if (written.length > 0)
      ledger.note(task, {
        kind: 'decision',
        text: `Left out of its work, since setup wrote it: ${nameFiles(written)}`,
      });
    if (ok) return;
    const message = `The setup command "${command}" ${ending} in ${row.worktree}.\n${causeIn(output, MAX_OUTPUT)}`;
    throw new DroverError('setup_failed', message.trim(), { session });
  }

  end(task: string): Promise<void> {
    return this.parts.commands.end(task, 'setup');
  }

  /** A teardown that fails is put on the timeline, and the removal goes on. */
  async tearDown(task: string, { repo, row }: TaskRepo, signal: AbortSignal): Promise<void> {
    const { clock, ledger, commands } = this.parts;
    const command = repo.settings.teardown;
    if (command === undefined || row.worktree === undefined || row.build === undefined) return;
    const env = { DROVER_CHECKOUT: repo.path };
    const request = { key: `teardown:${row.build}`, kind: 'teardown', command, cwd: row.worktree, env } as const;
    const deadlineAtMs = clock.now() + TEARDOWN_LIMIT_MS;
    try {
      const { ok, ending, output, session } = await commands.run(task, { ...request, deadlineAtMs }, signal);
      if (!ok) ledger.note(task, { kind: 'warning', text: `The teardown command ${ending}.`, detail: output, session });
    } catch (error) {
      signal.throwIfAborted();
      ledger.note(task, { kind: 'warning', text: `The teardown command did not run: ${messageOf(error)}` });
    }
  }
}
