import { TaskJob, type JobParts } from './task-job';
import { Failure, type Run } from '../state/run';
import type { TurnEnd } from '../../core/task/progress';
import { actionKey, beginRespawn } from '../../core/respawn/state';
import { control } from './controller';
import { claimsCompletion, withoutPhrase } from '../../core/respawn/prompts';
import { isInteractive, withCaveat } from '../../core/task/task';

export class Respawn {
  constructor(private readonly parts: JobParts) {}

  /**
   * Keeps the task's agent working until respawn ends, from wherever the stored state stands. `goal` is the prompt of
   * the step that it wraps; there is none when it was switched on after the steps, or in an interactive session.
   */
  async drive(run: Run, goal?: string): Promise<TurnEnd> {
    const job = new TaskJob(this.parts, run, goal);
    const { respawn, spec } = run.task;
    const options = respawn?.options ?? spec.respawn;
    // Switched on ahead of its step, it begins again here, so that its time and its figures count from now.
    const beforeItsStep =
      respawn?.turn === 'goal' && respawn.phase === 'watching' && job.delivery(actionKey(respawn)) === 'unsent';
    if (options && (!respawn || beforeItsStep))
      await run.commit({}, { task: { respawn: beginRespawn(options, 'goal', job.moment(), respawn?.serial) } });
    await job.stopIfUserFinished();

    const ending = await control(job, run.signal);
    if ('detail' in ending) await job.interrupt(run.signal);
    await this.parts.ownFiles.restoreInitFiles(run);
    if ('detail' in ending) throw new Failure(ending.outcome, ending.detail);

    const state = job.state();
    const message = withoutPhrase(state.work.message || (run.task.summary ?? ''), state.options.phrase);
    const finishing = ending.outcome === 'review' || run.progress.finishing;
    const early = ending.outcome === 'stopped' || ending.outcome === 'review';
    const unfinished = early && !isInteractive(run.task) && !claimsCompletion(state.work.message, state.options.phrase);
    const caveat = 'Respawn was stopped before the agent had said that the job was done.';
    const task = { ...(message && { summary: message }), ...(unfinished && withCaveat(run.task, caveat)) };
    await run.commit({ turn: undefined, finishing }, { task });
    if (ending.outcome === 'skipped') return { outcome: 'skipped', message };
    return { outcome: 'completed', message, changed: Boolean(run.task.review.diff?.files) };
  }
}
