import { gigabytes } from '../../base/text';
import { count } from '../../base/text';
import { deadlineGaps } from '../question/deadline-gaps';
import type { QuestionView } from '../question/question';
import type { PermissionMode, TaskSpec } from '../task/spec';
import type { Finding } from './diagnosis';

/** What a pre-flight found. A night can run unless one of its findings is an `error`. */
export interface PreflightResult {
  readonly ok: boolean;
  readonly findings: readonly PreflightFinding[];
}

export interface PreflightFinding extends Finding {
  /** The end of what a command printed, or a dialog's text. */
  readonly output?: string;
  readonly durationMs?: number;
}

/** How far a pre-flight has got. */
export interface PreflightProgress {
  /** Grows with each change. */
  readonly serial: number;
  readonly doing: string;
  readonly findings: readonly PreflightFinding[];
  /** A dialog of an agent's, to be given to `answer`. */
  readonly question?: QuestionView;
}

const GIGABYTE = 1e9;

/** Each task keeps its workspace until it lands. `workspaceBytes` is what one took, with its setup. */
export function diskFinding(freeBytes: number, workspaceBytes: number, tasks: number): PreflightFinding {
  const neededBytes = workspaceBytes * tasks;
  const free = `${gigabytes(freeBytes)} is free`;
  if (freeBytes >= neededBytes + GIGABYTE) return { subject: 'Disk', level: 'ok', text: `${free}.` };
  const text = `${free}, and ${count(tasks, 'workspace')} will take about ${gigabytes(neededBytes)}. Free some space, or land or remove old tasks.`;
  return { subject: 'Disk', level: freeBytes < neededBytes ? 'error' : 'warning', text };
}

const ASKS_BEFORE_COMMANDS: readonly PermissionMode[] = ['ask', 'edits', 'plan'];

/** What the tasks' own fields say of a night with nobody there. */
export function taskFindings(specs: readonly TaskSpec[], onlyDefaults: boolean): PreflightFinding[] {
  const some = ({ length }: readonly TaskSpec[]) => (onlyDefaults ? 'tasks with the defaults' : count(length, 'task'));
  const prompted = specs.filter(({ steps }) => steps.some(({ kind }) => kind === 'prompt'));
  const asking = prompted.filter(
    ({ permissions, questions }) =>
      ASKS_BEFORE_COMMANDS.includes(permissions) && (questions?.then ?? 'wait') === 'wait',
  );
  const unchecked = prompted.filter(({ check }) => !check);
  const texts = [
    asking.length > 0 &&
      `The first command that is not allowed will leave ${some(asking)} waiting for you. Set "sandbox: true" where Doctor finds one, add to "allow", or give "questions" a deadline.`,
    unchecked.length > 0 && `No check will test the work of ${some(unchecked)}. Set "check", or run \`drover init\`.`,
    ...new Set(specs.flatMap((spec) => deadlineGaps(spec, true))),
  ];
  return texts.flatMap((text) => (text ? [{ subject: 'Tasks', level: 'warning', text } as const] : []));
}

export function verdictOf({ ok, findings }: PreflightResult): string {
  const amount = (level: Finding['level']) => findings.filter((finding) => finding.level === level).length;
  if (!ok) return `Not ready: ${count(amount('error'), 'thing')} would stop the night.`;
  return amount('warning') > 0
    ? `The night can run, with ${count(amount('warning'), 'warning')}.`
    : 'The night can run.';
}
