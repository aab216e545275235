import { basename } from 'node:path';
import type { EventBody } from '../../core/task/events';
import { runningMs, type StepResult } from '../../core/task/progress';
import { owedFollowUps, type Task } from '../../core/task/task';
import { stepName } from '../../core/turn/prompts';
import type { TaskFiles } from '../ports/store';
import type { Change } from '../state/change';
import type { Run } from '../state/run';

const MAX_OUTPUT_BYTES = 1_000_000;

export type StepOutcome = Pick<StepResult, 'outcome' | 'output' | 'outputFile' | 'exitCode' | 'session'>;

/** Writes the earlier steps' results, whole, where the task's commands and agent can read them. */
export async function writeResults(files: TaskFiles, run: Run): Promise<string> {
  const whole = run.progress.results.map(async (result) => {
    const output = result.outputFile && (await files.readShared(run.id, basename(result.outputFile), MAX_OUTPUT_BYTES));
    return { ...result, output: output ?? result.output };
  });
  return files.writeShared(run.id, 'results.json', JSON.stringify(await Promise.all(whole), null, 2));
}

/** Records how the step at hand ended, which clears its resume point, and with `skipRest` skips all after it. */
export function stepEnded(task: Task, outcome: StepOutcome | undefined, skipRest: boolean, nowMs: number): Change {
  const { progress, spec } = task;
  if (!progress) return {};
  const first = progress.results.length;
  const durationMs = runningMs(progress, nowMs) - (progress.step?.startedAfterMs ?? 0);
  const results = spec.steps.slice(first, skipRest ? undefined : first + 1).map((step, offset): StepResult => {
    const common = { index: first + offset, kind: step.kind, name: stepName(step) };
    return offset === 0 && outcome
      ? { ...common, ...outcome, durationMs }
      : { ...common, outcome: 'skipped', output: '', durationMs: 0 };
  });
  return {
    task: {
      agent: progress.step?.ownAgent ?? task.agent,
      followUps: !outcome || outcome.outcome === 'failed' ? owedFollowUps(task) : task.followUps,
      progress: { ...progress, results: [...progress.results, ...results], step: undefined, turn: undefined },
    },
    events: results.map((result): EventBody => ({ type: `step.${result.outcome}`, step: result.index, result })),
    notes: results.map(({ index, name, kind, outcome, output, session }) => ({
      kind: 'step',
      text: `Step ${index + 1} ${outcome}: ${name}`,
      detail: kind === 'prompt' ? undefined : output,
      session,
    })),
  };
}
