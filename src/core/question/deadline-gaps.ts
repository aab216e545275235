// `questions: {after, then}` cannot answer everything. These say where it cannot, so that a night does not stall in silence.
import type { TaskSpec } from '../task/spec';

/** `wait` asks for no deadline, and `fail` works for every question. */
const partialPolicy = ({ questions }: TaskSpec) =>
  questions && questions.then !== 'wait' && questions.then !== 'fail' ? `"then: ${questions.then}"` : undefined;

/** For a task that has not started. `agentHasStarted` says that a pre-flight has seen its agent start in the repository. */
export function deadlineGaps(spec: TaskSpec, agentHasStarted: boolean): string[] {
  const policy = partialPolicy(spec);
  if (!policy) return [];
  const commandsMayAsk = spec.questions?.then === 'decide' && spec.steps.some(({ kind }) => kind !== 'prompt');
  const mayMeetDialog = spec.steps.some(({ kind }) => kind === 'prompt') && !spec.sandbox && !agentHasStarted;
  return [
    ...(commandsMayAsk ? [`${policy} needs an agent, so a question from a run or mcp step will wait for you.`] : []),
    ...(mayMeetDialog
      ? [
          `${policy} cannot answer a start-up dialog, such as one about trusting the folder. A pre-flight asks those now.`,
        ]
      : []),
  ];
}

/** For a task that waits at a question with no deadline, if it asked for one. */
export function deadlineMiss(spec: TaskSpec): string | undefined {
  const policy = partialPolicy(spec);
  return policy && `Waiting for your answer: ${policy} does not apply to this one.`;
}
