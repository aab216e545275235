import { messageOf } from '../../base/errors';
import { count, paragraphs, tail } from '../../base/text';
import { isRespawning } from '../../core/respawn/state';
import { workedElsewhere } from '../../core/review/elsewhere';
import type { CheckResult } from '../../core/review/review';
import { LOST_TEXT } from '../../core/stored';
import { openFailure, settled } from '../../core/task/progress';
import { isInteractive, withCaveat, type Task } from '../../core/task/task';
import { isBusy, quitByUser } from '../../core/turn/decisions';
import { repairPrompt } from '../../core/turn/prompts';
import type { Respawn } from '../respawn/respawn';
import type { LiveAgents } from '../sessions/live-agents';
import type { Change } from '../state/change';
import { Failure, Suspension, type Run } from '../state/run';
import type { TurnRequest, Turns } from '../turn/turns';
import type { BaseChecks } from '../workspace/base-checks';
import type { Checks } from '../workspace/checks';
import type { Workspaces } from '../workspace/workspaces';
import type { Committing } from './committing';
import type { Preparation } from './prepare';
import type { Reviews } from './reviews';
import type { Steps } from './steps';
import type { WorkElsewhere } from './work-elsewhere';

interface Parts {
  readonly live: LiveAgents;
  readonly workspaces: Workspaces;
  readonly checks: Checks;
  readonly baseChecks: BaseChecks;
  readonly turns: Turns;
  readonly respawn: Respawn;
  readonly preparation: Preparation;
  readonly steps: Steps;
  readonly committing: Committing;
  readonly elsewhere: WorkElsewhere;
  readonly reviews: Reviews;
}

/** The course of one attempt: prepare, the steps, further turns, commit, check and repair, and the reviewer. */
export class Attempts {
  constructor(private readonly parts: Parts) {}

  /** Takes a task from wherever its progress stands to review. Starting, resuming and retrying are all this. */
  async carryOut(run: Run): Promise<void> {
    const { workspaces, respawn, preparation, steps, elsewhere } = this.parts;
    failIfTextIsLost(run.task);
    if (run.task.saveEditsFirst) {
      await workspaces.saveEdits(run.id);
      await run.commit({}, { task: { saveEditsFirst: undefined } });
    }
    if (run.progress.checkOnly) return this.#checkOnly(run);
    if (!run.progress.prepared) await preparation.prepare(run);
    if (run.progress.followUpFirst) {
      await this.#takeFurtherTurns(run);
      await run.commit({ followUpFirst: undefined });
    }
    for (let step; (step = run.task.spec.steps[run.progress.results.length]);) await steps.carryOut(run, step);
    failIfStepFailed(run);
    if (isRespawning(run.task.respawn)) await respawn.drive(run);
    if (isInteractive(run.task)) await this.#waitForUser(run);

    for (;;) {
      // A review under way is of work that was committed and checked.
      if (!run.progress.reviewing) {
        await this.#takeFurtherTurns(run);
        const check = await this.#commitAndCheck(run);
        await elsewhere.report(run);
        if (check?.outcome === 'failed' && !run.progress.finishing) {
          await this.#repair(run, check);
          continue;
        }
        if (run.task.followUps.length > 0) continue;
        if (check?.outcome === 'failed') return finish(run);
      }
      const findings = await this.parts.reviews.inRun(run);
      if (findings)
        await this.#furtherTurn(run, { input: { kind: 'prompt', text: findings.text }, also: findings.also });
      else if (run.task.followUps.length === 0) return finish(run);
    }
  }

  async #checkOnly(run: Run): Promise<void> {
    const check = run.progress.reviewing ? undefined : await this.#commitAndCheck(run);
    if (run.progress.checkOnly === 'failed' && check?.outcome !== 'passed')
      throw checkFailure(run.task, 0, check?.output ?? '');
    if (!run.progress.reviewAsked || !(await this.parts.reviews.inRun(run))) return finish(run);
    // Findings are to go back to its agent, so from here on it is at work like any other task.
    await run.commit({ checkOnly: undefined, reviewAsked: undefined });
    return this.carryOut(run);
  }

  async #commitAndCheck(run: Run): Promise<CheckResult | undefined> {
    const { committing, checks } = this.parts;
    for (let text; !run.progress.checking && (text = await committing.commit(run));)
      await this.#furtherTurn(run, { input: { kind: 'prompt', text } });
    return checks.inRun(run);
  }

  /** An interactive task waits between the user's turns, until they finish it or quit its agent. */
  async #waitForUser(run: Run): Promise<void> {
    const reading = () => this.parts.live.readingOf(run.task);
    if (!run.progress.turn && (!reading() || isBusy(reading())))
      await this.#furtherTurn(run, { input: { kind: 'watch' } });
    await this.#takeFurtherTurns(run);
    if (!run.progress.finishing && !quitByUser(reading())) throw new Suspension({ state: 'waiting', reason: 'idle' });
  }

  /** Turns that belong to no step: follow-ups, repairs, and what the user began in the terminal. */
  async #takeFurtherTurns(run: Run): Promise<void> {
    while (!run.progress.checking && (run.progress.turn || run.task.followUps.length > 0)) {
      const [text = '', ...followUps] = run.task.followUps;
      await this.#furtherTurn(run, { input: { kind: 'prompt', text }, followUp: text, also: { task: { followUps } } });
    }
  }

  /** Carries on the turn at hand if there is one. Only otherwise does `request` begin one. */
  async #furtherTurn(run: Run, request: Omit<TurnRequest, 'key'>): Promise<void> {
    const key = run.progress.turn?.key ?? run.nextKey('turn').key;
    const also: Change = { ...request.also, status: { state: 'running', phase: 'step' } };
    const end = await this.parts.turns.take(run, { ...request, key, also });
    if (end.outcome === 'failed' && !isInteractive(run.task)) throw new Failure('error', end.message);
    await run.commit({ turn: undefined });
  }

  async #repair(run: Run, { output, tree, left = tree }: CheckResult): Promise<void> {
    if (run.progress.repairs > 0 && run.progress.beforeRepair === tree) await this.#stopIfBaseFails(run, output);
    const { task, progress } = run;
    const { command = '', repairs: allowed = 0 } = task.spec.check ?? {};
    if (progress.conversations.length === 0 || progress.repairs >= allowed)
      throw checkFailure(task, progress.repairs, output);
    const repairs = progress.repairs + 1;
    const text = `Sent the check's failure to the agent (repair ${repairs} of ${allowed})`;
    await run.commit({ repairs, beforeRepair: left }, { notes: [{ kind: 'decision', text }] });
    await this.#furtherTurn(run, { input: { kind: 'prompt', text: repairPrompt(command, output) } });
  }

  /** An agent that found nothing to mend may be right: the fault may be older than the task. */
  async #stopIfBaseFails(run: Run, output: string): Promise<void> {
    const { command = '' } = run.task.spec.check ?? {};
    const note = (text: string) => run.commit({}, { notes: [{ kind: 'decision', text }] });
    await note('The repair changed nothing, so the check is being tried on the commit that the task started from');
    const passes = await run
      .park(this.parts.baseChecks.passes(run.task, command, run.signal))
      .catch((error: unknown) => {
        run.signal.throwIfAborted();
        return messageOf(error);
      });
    if (passes !== false)
      return note(passes === true ? 'The check passes there' : `The check could not be tried there: ${passes}`);
    await run.commit({}, { review: { failsOnBase: command } });
    const why = `The check fails on its base too, so repairs stopped: ${command}`;
    throw new Failure('check', paragraphs(why, tail(output, 4000)));
  }
}

function checkFailure({ spec }: Task, repairs: number, output: string): Failure {
  const after = repairs > 0 ? ` after ${count(repairs, 'repair')}` : '';
  return new Failure('check', paragraphs(`The check failed${after}: ${spec.check?.command ?? ''}`, tail(output, 4000)));
}

/** The stand-in for a lost text must never be given to an agent or a shell as if the user had written it. */
function failIfTextIsLost({ spec, progress, followUps }: Task): void {
  const { steps, ...options } = spec;
  const stillNeeded = [options, steps.slice(progress?.results.length), progress?.turn?.input, followUps];
  if (JSON.stringify(stillNeeded).includes(JSON.stringify(LOST_TEXT)))
    throw new Failure('error', 'A prompt or command of this task was lost with a damaged file. Queue the task again.');
}

function failIfStepFailed({ task: { spec }, progress }: Run): void {
  const failed = progress.results.slice(progress.excusedSteps).find(({ outcome }) => outcome === 'failed');
  if (!failed || (spec.check && spec.continueOnFailure)) return;
  const { index, name, exitCode, output } = failed;
  const heading = spec.steps.length > 1 || failed.kind !== 'prompt';
  const code = exitCode ? ` with exit code ${exitCode}` : '';
  throw new Failure('error', paragraphs(heading && `Step ${index + 1} (${name}) failed${code}.`, output));
}

function finish(run: Run): Promise<void> {
  const { task, progress } = run;
  const toRead = progress.conversations.length > 0 || !!task.review.diff?.files || workedElsewhere(task);
  const failed = openFailure(progress);
  // A check that passes on files that nobody has changed says nothing for the task.
  if (
    failed?.kind === 'prompt' &&
    !task.review.diff?.files &&
    progress.results.every(({ outcome }) => outcome === 'failed')
  )
    throw new Failure('error', failed.output);
  const caveat = failed && withCaveat(task, `Its step "${failed.name}" failed, and was not run again.`);
  return run.commit(settled(progress), {
    status: { state: toRead ? 'review' : 'done' },
    task: caveat,
    review: { reviewRounds: undefined },
  });
}
