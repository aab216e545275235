import { DroverError } from '../../base/errors';
import { lastLine, tail } from '../../base/text';
import { HOUR_MS } from '../../base/time';
import type { LandingRequest } from '../../core/review/review';
import { couldNotRun } from '../../core/session/exit';
import type { Task } from '../../core/task/task';
import { mainWorktreeOf } from '../../core/workspace/workspace';
import type { Commands } from '../sessions/commands';
import type { Records } from '../workspace/inventory';
import { runToEnd } from '../workspace/setup';
import type { Setback } from './setback';

/** For a task with no `timeout`. A check that hangs holds up every task behind it. */
const CHECK_LIMIT_MS = HOUR_MS;
const MAX_OUTPUT = 8000;

/** Runs the task's check on its worktrees, unless it has passed on these very trees. */
export async function checkResult(
  { records, commands }: { records: Records; commands: Commands },
  { id, spec, review, workspace }: Task,
  { order }: LandingRequest,
  signal: AbortSignal,
): Promise<Setback | undefined> {
  const { tree = '', check } = review;
  if (!spec.check || (check?.outcome === 'passed' && check.tree === tree)) return undefined;

  const { command } = spec.check;
  const cwd = mainWorktreeOf(workspace).worktree ?? '';
  const deadlineAtMs = Date.now() + (spec.timeoutMs ?? CHECK_LIMIT_MS);
  const key = `landing:${order}:${tree}`;
  const { ok, exit, ending, session, ...result } = await runToEnd(
    commands,
    id,
    { key, kind: 'check', command, cwd, deadlineAtMs },
    signal,
  );
  const output = tail(result.output, MAX_OUTPUT);
  if (exit.cause !== 'exited' || couldNotRun(exit))
    throw new DroverError('check_not_run', `its check "${command}" ${ending}. ${lastLine(output)}`.trim());

  const text = `With its base merged in, the check ${ok ? 'passed' : ending}.`;
  await records.amend(id, {
    review: { check: { outcome: ok ? 'passed' : 'failed', tree, session, output, atMs: Date.now() } },
    notes: [{ kind: 'check', text, detail: output, session, id: session }],
  });
  if (ok) return undefined;
  return {
    code: 'check_failed',
    cause: 'its check fails once it is up to date with its base',
    instructions: `Your branch is now up to date with its base, where other work may have landed, and the check \`${command}\` ${ending}. Make it pass without undoing that work. The end of its output:\n\n${output}`,
  };
}
