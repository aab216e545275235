import { join } from 'node:path';
import { DroverError } from '../../base/errors';
import { Lanes } from '../../base/lanes';
import { unlessAborted } from '../../base/scope';
import { HOUR_MS } from '../../base/time';
import { lacksProgram } from '../../core/session/exit';
import type { Task } from '../../core/task/task';
import { mainWorktreeOf, taskReposOf } from '../../core/workspace/workspace';
import type { CommandResult, Commands } from '../sessions/commands';
import type { State } from '../state/state';
import { stored } from '../state/values';
import type { Scratch } from './scratch';
import type { Workspaces } from './workspaces';

/** For a task with no `timeout`. */
const LIMIT_MS = HOUR_MS;
const REMEMBERED = 20;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'ledger' | 'environments'> {
  readonly commands: Commands;
  readonly workspaces: Workspaces;
  readonly scratch: Scratch;
}

const startsOf = ({ workspace }: Task): string =>
  taskReposOf(workspace)
    .map(({ row }) => row.start)
    .join('+');

/** The same command in another folder is another check. */
const isSame = (known: { commits: string; command: string; cwd?: string }, task: Task, command: string) =>
  known.commits === startsOf(task) && known.command === command && known.cwd === task.spec.cwd;

const recordOf = ({ workspace }: Task) => stored.baseChecks(workspace.repos[0]?.path ?? '');

/** Runs checks on the commit that tasks start from, to tell a task's own fault from one that was already there. */
export class BaseChecks {
  readonly #lanes = new Lanes();

  constructor(private readonly parts: Parts) {}

  /** Whether the task's check passes where it started. It is run once for each commit and command. */
  passes(task: Task, command: string, signal: AbortSignal): Promise<boolean> {
    const { values, environments, workspaces, scratch } = this.parts;
    const commits = startsOf(task);
    const finding = this.#lanes.run(`${commits} ${command}`, async () => {
      signal.throwIfAborted();
      const known = values.get(recordOf(task))?.find((each) => isSame(each, task, command));
      if (known) return known.passed;
      const repos = taskReposOf(task.workspace).map(({ repo, row }) => ({
        ...repo,
        baseBranch: undefined,
        baseCommit: row.start,
      }));
      const model = { seed: task, repos, secrets: await environments.read(task.id) };
      const { ok, exit, ending } = await scratch.use('Check the base', model, async (id) => {
        await workspaces.prepare(id, signal);
        return this.runIn(id, command, signal);
      });
      if (exit.cause !== 'exited' || exit.signal) throw new DroverError('check_not_run', `It ${ending}.`);
      return ok;
    });
    return unlessAborted(finding, signal);
  }

  /** Runs a check in a scratch workspace that is ready, and remembers how it went. */
  async runIn(id: string, command: string, signal: AbortSignal): Promise<CommandResult> {
    const { clock, tasks, values, ledger, commands } = this.parts;
    const task = tasks.get(id);
    const cwd = join(mainWorktreeOf(task.workspace).worktree ?? '', task.spec.cwd ?? '');
    const deadlineAtMs = clock.now() + (task.spec.timeoutMs ?? LIMIT_MS);
    const result = await commands.runToEnd(id, { key: command, kind: 'check', command, cwd, deadlineAtMs }, signal);
    const { ok: passed, exit, output } = result;
    // A missing program is the fault of this machine or of the setup, which may be mended with the commit as it is.
    if (exit.cause !== 'exited' || exit.signal || lacksProgram(exit, output)) return result;
    const others = (values.get(recordOf(task)) ?? []).filter((each) => !isSame(each, task, command));
    const latest = { commits: startsOf(task), command, cwd: task.spec.cwd, passed };
    await ledger.setValues(recordOf(task).set([...others, latest].slice(-REMEMBERED)));
    return result;
  }
}
