import { withoutPhrase } from '../../core/respawn/completion';
import { actionKey, beginRespawn } from '../../core/respawn/state';
import type { TurnEnd } from '../../core/task/progress';
import { Failure } from '../state/halts';
import type { Run } from '../state/run';
import type { TurnRequest } from '../turn/turns';
import { control } from './controller';
import { restoreInitFiles } from './own-files';
import { TaskJob } from './task-job';

/**
 * Keeps the task's agent working until respawn ends, from wherever the stored state stands. `first` is the turn of the
 * step that it wraps; there is none when it was switched on after the steps, or in an interactive session.
 */
export async function driveRespawn(run: Run, first?: TurnRequest): Promise<TurnEnd> {
  const subject = new TaskJob(run, first?.input.kind === 'prompt' ? first.input.text : undefined);
  const { respawn, spec } = run.task;
  const options = respawn?.options ?? spec.respawn;
  // Switched on ahead of its step, it begins again here, so that its time and its figures count from now.
  const early =
    respawn?.turn === 'goal' && respawn.phase === 'watching' && subject.delivery(actionKey(respawn)) === 'unsent';
  if (options && (!respawn || early))
    await run.commit({}, { task: { respawn: beginRespawn(options, 'goal', subject.moment(), respawn?.serial) } });
  await subject.stopIfUserFinished();

  const ending = await control(subject, run.signal);
  if ('detail' in ending) await subject.interrupt(run.signal);
  await restoreInitFiles(run);
  if ('detail' in ending) throw new Failure(ending.outcome, ending.detail);

  const {
    work,
    options: { phrase },
  } = subject.state();
  const message = withoutPhrase(work.message || (run.task.summary ?? ''), phrase);
  const finishing = ending.outcome === 'review' || run.progress.finishing;
  await run.commit({ turn: undefined, finishing }, message ? { task: { summary: message } } : {});
  if (ending.outcome === 'skipped') return { outcome: 'skipped', message };
  return { outcome: 'completed', message, changed: Boolean(run.task.review.diff?.files) };
}
