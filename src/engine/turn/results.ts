import { basename } from 'node:path';
import { tail } from '../../base/text';
import type { EventBody } from '../../core/task/events';
import { runningMs, type StepResult } from '../../core/task/progress';
import { owedFollowUps, type Task } from '../../core/task/task';
import { stepName } from '../../core/turn/prompts';
import type { Change } from '../state/change';
import type { Run } from '../state/run';

/** Longer output goes in a file, and only its end in the task's row. */
const MAX_INLINE_CHARS = 2000;
const MAX_OUTPUT_BYTES = 1_000_000;

export type StepOutcome = Pick<StepResult, 'outcome' | 'output' | 'exitCode' | 'session'>;

/** Writes the earlier steps' results, whole, where the task's commands and agent can read them. */
export async function writeResults(run: Run): Promise<string> {
  const { files } = run.parts;
  const whole = run.progress.results.map(async (result) => {
    const output = result.outputFile && (await files.readShared(run.id, basename(result.outputFile), MAX_OUTPUT_BYTES));
    return { ...result, output: output ?? result.output };
  });
  return files.writeShared(run.id, 'results.json', JSON.stringify(await Promise.all(whole), null, 2));
}

/** Moves a long output to a file. */
export async function shortened(run: Run, outcome: StepOutcome): Promise<StepOutcome & Pick<StepResult, 'outputFile'>> {
  const output = run.parts.environments.mask(run.id, outcome.output);
  if (output.length <= MAX_INLINE_CHARS) return { ...outcome, output };
  const outputFile = await run.parts.files.writeShared(run.id, `step-${run.progress.results.length + 1}.txt`, output);
  return { ...outcome, output: tail(output, MAX_INLINE_CHARS), outputFile };
}

/** Records how the step at hand ended, which clears its resume point, and with `skipRest` skips all after it. */
export function stepEnded(task: Task, outcome: StepOutcome | undefined, skipRest: boolean): Change {
  const { progress, spec } = task;
  if (!progress) return {};
  const first = progress.results.length;
  const durationMs = runningMs(progress, Date.now()) - (progress.step?.startedAfterMs ?? 0);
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
