import { join } from 'node:path';
import { DroverError } from '../../base/errors';
import { lastLine, nameFiles, paragraphs, tail } from '../../base/text';
import { HOUR_MS } from '../../base/time';
import { choose, chosen } from '../../core/question/answers';
import {
  isSurePass,
  pathsOf,
  withRun,
  type CheckResult,
  type CheckToRun,
  type LandingRequest,
  type Review,
} from '../../core/review/review';
import { couldNotRun, lacksProgram } from '../../core/session/exit';
import type { Task } from '../../core/task/task';
import { mainWorktreeOf } from '../../core/workspace/workspace';
import type { Questions } from '../questions/questions';
import type { CommandResult, Commands } from '../sessions/commands';
import { merged, type Change } from '../state/change';
import { Failure, timedOut, type Run } from '../state/run';
import type { State } from '../state/state';
import type { Checkpoints } from './checkpoints';
import type { Workspaces } from './workspaces';

/** For a landing task with no `timeout`. A check that hangs would stop every task behind it. */
const LANDING_CHECK_LIMIT_MS = HOUR_MS;
const MAX_OUTPUT_CHARS = 8000;
/** A machine that is restarted cuts off one run. Past this many, something ends every one. */
const MAX_LOST_CHECKS = 10;

const CHANGED_DURING_CHECK = 'These files changed while its check ran:';

const TRY_AGAIN = 'Run it again';
const SKIP = 'Finish without the check';
const FAIL = 'Fail the task';

interface Parts extends Pick<State, 'clock' | 'ledger'> {
  readonly questions: Questions;
  readonly commands: Commands;
  readonly checkpoints: Checkpoints;
  readonly workspaces: Workspaces;
}

/** Runs a task's check on the files of its latest checkpoint. A pass on those same files is never run again. */
export class Checks {
  constructor(private readonly parts: Parts) {}

  /** `undefined` means that there is no check, or that the user chose to do without one that cannot run. */
  async inRun(run: Run): Promise<CheckResult | undefined> {
    const command = run.task.spec.check?.command;
    if (command === undefined) return undefined;
    const { review } = run.task;
    if (hasPassed(review)) {
      if (run.task.warning) await run.commit({}, warningOf(run.task, []));
      return review.check;
    }

    for (;;) {
      const { key, tree } = run.progress.checking ?? (await beginCheck(run, review.tree ?? ''));
      const result = await this.parts.commands.runFor(run, { key, kind: 'check', command, cwd: run.folder });
      const { exit, output } = result;
      if (exit.cause === 'deadline') throw timedOut(run.task);
      // The user who asked for just this check is there to read why it failed.
      const asks = couldNotRun(exit) && !run.progress.checkOnly;
      const choice = asks ? await this.#askAboutCheck(run, key, command, output) : undefined;
      if (choice === FAIL) throw new Failure('check', paragraphs(`The check could not run: ${command}`, output));
      // A check that was cut off says nothing, and unlike a step it is safe to run again.
      if (choice !== undefined || exit.cause === 'lost') {
        const lostChecks = exit.cause === 'lost' ? (run.progress.lostChecks ?? 0) + 1 : undefined;
        await run.commit({ checking: undefined, lostChecks: lostChecks === MAX_LOST_CHECKS ? undefined : lostChecks });
        if (lostChecks === MAX_LOST_CHECKS)
          throw new Failure('error', `The check ${result.ending}, ${lostChecks} times in a row: ${command}`);
        if (choice === SKIP) return undefined;
        continue;
      }
      const left = await this.parts.workspaces.checkpoint(run.id, 'After its check');
      const { check, changed } = await this.#resultOf(run.task, result, tree, left);
      const text = `The check ${result.ok ? 'passed' : 'failed'}: ${command}`;
      const change = merged(recording(run.task, check, result, text), warningOf(run.task, changed));
      await run.commit({ checking: undefined, lostChecks: undefined }, change);
      return check;
    }
  }

  /** Returns the failure, if the check fails. Rejects if it cannot run, or if its pass says nothing of what would land. */
  async atLanding(
    task: Task,
    { order, unchecked }: LandingRequest,
    onStart: (command: string) => void,
    signal: AbortSignal,
  ): Promise<CommandResult | undefined> {
    const { ledger, workspaces } = this.parts;
    const { id, spec, review } = task;
    if (!spec.check || unchecked || hasPassed(review)) return undefined;
    const { tree = '' } = review;
    const { command } = spec.check;
    onStart(command);
    const result = await this.#runToEnd(task, { command, cwd: spec.cwd }, `landing:${order}:${tree}`, signal);
    const { ok, ending } = result;
    const left = await workspaces.checkpointUpdate(id, 'After its check');
    const { check, changed } = await this.#resultOf(task, result, tree, left);
    await ledger.commit(
      id,
      recording(task, check, result, `With its base merged in, the check ${ok ? 'passed' : ending}.`),
    );
    if (!ok) return result;
    if (!check.unsure) return undefined;
    const message = `${nameFiles(changed)} changed in its worktree while its check ran. Review that, then land again.`;
    throw new DroverError('changed_while_landing', message);
  }

  /** Runs any check in a task's workspace, and records nothing. Rejects if it cannot run. */
  runToLand(task: Task, check: CheckToRun, key: string, signal: AbortSignal): Promise<CommandResult> {
    return this.#runToEnd(task, check, `${key}:${task.review.tree ?? ''}:${check.cwd ?? ''}:${check.command}`, signal);
  }

  async #runToEnd({ id, spec, workspace }: Task, check: CheckToRun, key: string, signal: AbortSignal) {
    const { clock, commands } = this.parts;
    const { command } = check;
    const cwd = join(mainWorktreeOf(workspace).worktree ?? '', check.cwd ?? '');
    const deadlineAtMs = clock.now() + (spec.timeoutMs ?? LANDING_CHECK_LIMIT_MS);
    const result = await commands.runToEnd(id, { key, kind: 'check', command, cwd, deadlineAtMs }, signal);
    const output = tail(result.output, MAX_OUTPUT_CHARS);
    if (result.exit.cause !== 'exited' || couldNotRun(result.exit))
      throw new DroverError('check_not_run', `its check "${command}" ${result.ending}. ${lastLine(output)}`.trim());
    return { ...result, output };
  }

  /** `left` is the fingerprint after the check. Nothing tells the check's own writing from the user's, but repetition. */
  async #resultOf(task: Task, { ok, session, output }: CommandResult, tree: string, left: string) {
    const changes = await this.parts.checkpoints.changesBetween(task, tree, left);
    const rewritten = pathsOf(changes.filter(({ status }) => status !== 'added'));
    const usual = rewritten.length > 0 ? await this.#ownOutput(task, tree) : new Set();
    const check: CheckResult = {
      outcome: ok ? 'passed' : 'failed',
      tree,
      session,
      output: tail(output, MAX_OUTPUT_CHARS),
      atMs: this.parts.clock.now(),
      ...(left !== tree && { left, unsure: rewritten.some((path) => !usual.has(path)) }),
    };
    return { check, changed: pathsOf(changes) };
  }

  /** The files that are in `tree` as the last check wrote them. A check that stamps a file each time could not pass otherwise. */
  async #ownOutput(task: Task, tree: string): Promise<Set<string>> {
    const last = task.review.check;
    if (last?.left === undefined) return new Set();
    const between = async (from: string, to: string) =>
      pathsOf(await this.parts.checkpoints.changesBetween(task, from, to));
    const editedSince = new Set(await between(last.left, tree));
    return new Set((await between(last.tree, last.left)).filter((path) => !editedSince.has(path)));
  }

  /** An agent cannot be trusted to mend this: it would sooner make a command of that name than install the real one. */
  async #askAboutCheck({ id }: Run, key: string, command: string, output: string): Promise<string> {
    const text = `The check could not run: ${command}`;
    const detail = { format: 'text', text: tail(output, MAX_OUTPUT_CHARS) } as const;
    const parts = [choose(text, [TRY_AGAIN, SKIP, FAIL])];
    return chosen(await this.parts.questions.ask(id, { key, kind: 'question', text, detail, parts })) ?? TRY_AGAIN;
  }
}

const hasPassed = ({ check, tree = '' }: Review): boolean => isSurePass(check) && check.tree === tree;

function recording({ spec, review }: Task, check: CheckResult, { exit }: CommandResult, text: string): Change {
  const { output: detail, session } = check;
  const record = lacksProgram(exit, detail) ? {} : withRun(review, spec.check?.command ?? '', check);
  const flaky =
    record.flaky && !review.flaky
      ? [{ kind: 'warning', text: 'The check went the other way before, on the very same files.' } as const]
      : [];
  return { review: { check, ...record }, notes: [{ kind: 'check', text, detail, session, id: session }, ...flaky] };
}

function warningOf(task: Task, changed: readonly string[]): Change {
  if (changed.length === 0)
    return task.warning?.startsWith(CHANGED_DURING_CHECK) ? { task: { warning: undefined } } : {};
  const warning = `${CHANGED_DURING_CHECK} ${nameFiles(changed)}. Check it again, or if the check only leaves them lying about, add them to .gitignore.`;
  return { task: { warning }, notes: [{ kind: 'warning', text: warning }] };
}

async function beginCheck(run: Run, tree: string) {
  if (!run.progress.checkOnly) await run.untilDispatching();
  const { key, serial } = run.nextKey('check');
  await run.commit({ serial, checking: { key, tree } }, { status: { state: 'running', phase: 'checking' } });
  return { key, tree };
}
