import { DroverError } from '../../base/errors';
import { lastLine, paragraphs, tail } from '../../base/text';
import { HOUR_MS } from '../../base/time';
import { choose, chosen } from '../../core/question/answers';
import type { CheckResult, LandingRequest, Review } from '../../core/review/review';
import { couldNotRun } from '../../core/session/exit';
import type { Task } from '../../core/task/task';
import { mainWorktreeOf } from '../../core/workspace/workspace';
import type { Questions } from '../questions/questions';
import type { CommandResult, Commands } from '../sessions/commands';
import type { Change } from '../state/change';
import { Failure, timedOut, type Run } from '../state/run';
import type { State } from '../state/state';

/** For a landing task with no `timeout`. A check that hangs would stop every task behind it. */
const LANDING_CHECK_LIMIT_MS = HOUR_MS;
const MAX_OUTPUT_CHARS = 8000;

const TRY_AGAIN = 'Run it again';
const SKIP = 'Finish without the check';
const FAIL = 'Fail the task';

interface Parts extends Pick<State, 'clock' | 'ledger'> {
  readonly questions: Questions;
  readonly commands: Commands;
}

/** Runs a task's check on the files of its latest checkpoint. A pass on those same files is never run again. */
export class Checks {
  constructor(private readonly parts: Parts) {}

  /** `undefined` means that there is no check, or that the user chose to do without one that cannot run. */
  async inRun(run: Run): Promise<CheckResult | undefined> {
    const command = run.task.spec.check?.command;
    if (command === undefined) return undefined;
    const { review } = run.task;
    if (hasPassed(review)) return review.check;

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
        await run.commit({ checking: undefined });
        if (choice === SKIP) return undefined;
        continue;
      }
      const change = this.#recording(result, tree, `The check ${result.ok ? 'passed' : 'failed'}: ${command}`);
      await run.commit({ checking: undefined }, change);
      return change.review.check;
    }
  }

  /** Returns the failure, if the check fails. One that cannot run rejects with `check_not_run`. */
  async atLanding(task: Task, { order }: LandingRequest, signal: AbortSignal): Promise<CommandResult | undefined> {
    const { clock, ledger, commands } = this.parts;
    const { id, spec, review, workspace } = task;
    if (!spec.check || hasPassed(review)) return undefined;
    const { tree = '' } = review;
    const { command } = spec.check;
    const cwd = mainWorktreeOf(workspace).worktree ?? '';
    const deadlineAtMs = clock.now() + (spec.timeoutMs ?? LANDING_CHECK_LIMIT_MS);
    const request = { key: `landing:${order}:${tree}`, kind: 'check', command, cwd, deadlineAtMs } as const;
    const result = await commands.runToEnd(id, request, signal);
    const { ok, exit, ending } = result;
    const output = tail(result.output, MAX_OUTPUT_CHARS);
    if (exit.cause !== 'exited' || couldNotRun(exit))
      throw new DroverError('check_not_run', `its check "${command}" ${ending}. ${lastLine(output)}`.trim());
    const text = `With its base merged in, the check ${ok ? 'passed' : ending}.`;
    await ledger.commit(id, this.#recording(result, tree, text));
    return ok ? undefined : { ...result, output };
  }

  #recording({ ok, session, output: whole }: CommandResult, tree: string, text: string) {
    const output = tail(whole, MAX_OUTPUT_CHARS);
    const check: CheckResult = {
      outcome: ok ? 'passed' : 'failed',
      tree,
      session,
      output,
      atMs: this.parts.clock.now(),
    };
    return {
      review: { check },
      notes: [{ kind: 'check', text, detail: output, session, id: session }],
    } satisfies Change;
  }

  /** An agent cannot be trusted to mend this: it would sooner make a command of that name than install the real one. */
  async #askAboutCheck({ id }: Run, key: string, command: string, output: string): Promise<string> {
    const text = `The check could not run: ${command}`;
    const detail = { format: 'text', text: tail(output, MAX_OUTPUT_CHARS) } as const;
    const parts = [choose(text, [TRY_AGAIN, SKIP, FAIL])];
    return chosen(await this.parts.questions.ask(id, { key, kind: 'question', text, detail, parts })) ?? TRY_AGAIN;
  }
}

const hasPassed = ({ check, tree = '' }: Review): boolean => check?.outcome === 'passed' && check.tree === tree;

async function beginCheck(run: Run, tree: string) {
  if (!run.progress.checkOnly) await run.untilDispatching();
  const { key, serial } = run.nextKey('check');
  await run.commit({ serial, checking: { key, tree } }, { status: { state: 'running', phase: 'checking' } });
  return { key, tree };
}
