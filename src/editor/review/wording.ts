import { nameFiles, oneLine, paragraphs, plainText, tail } from '../../base/text';
import { doubtsOf, opinionWords } from '../../core/opinions/wording';
import { flagsOf } from '../../core/report/report';
import type { LineComment } from '../../core/review/comments';
import type { TaskChanges } from '../../core/review/review';
import type { TaskView } from '../../core/task/view';
import { codeBlock, inertSource } from '../inert-text';
import { conflictWords, joined, sizeWords } from '../tree/wording';

/** Enough of a failed check's output to see why. Its log has the rest. */
const OUTPUT_CHARACTERS = 2000;

const standingWords = { passed: '✓ Check passed', failed: '✗ Check failed', stale: '⚠ Changed since its check' };

/** The page that heads a task's diff. */
export function summaryOf(task: TaskView, changes: TaskChanges, comments: readonly LineComment[] = []): string {
  const { title, description, assumptions, check, stale, size } = changes;
  const reply = plainText(changes.summary ?? '').trim();
  const standing = check ? `${standingWords[check.standing]}: ${oneLine(check.command)}` : 'Not checked';
  // The check has the line above these.
  const flags = flagsOf({ ...task, check: undefined, assumptions: [] });
  const warnings = [
    ...flags,
    ...task.conflicts.map((conflict) => `${conflictWords(conflict)} in ${nameFiles(conflict.files)}.`),
    ...(stale ? ['A task that this one follows has changed since it started.'] : []),
  ];
  const findings = comments
    .filter(({ reviewer, sent }) => reviewer && !sent)
    .map(({ severity = '', path, line, text }) => `- ${severity}: ${oneLine(`${path}:${line}: ${text}`, 1000)}`);
  const { agent = '', summary: verdict } = task.opinion ?? {};
  const blocks = [
    `# ${oneLine(title, 200)}\n${joined(flags.length > 0 && '⚠ Not ready', standing, opinionWords(task), sizeWords(size))}`,
    warnings.map((text) => `⚠ ${oneLine(text, 600)}`).join('\n'),
    description,
    reply && (description ? !description.includes(reply) && `## Last reply\n${reply}` : reply),
    (!!verdict || findings.length > 0) && [`## Review by ${oneLine(agent)}`, verdict ?? [], findings].flat().join('\n'),
    assumptions.length > 0 &&
      ['## Decided without you', ...assumptions.map((text) => `- ${oneLine(text, 2000)}`)].join('\n'),
    check?.standing === 'failed' && `## Output of the check\n${codeBlock(tail(check.output, OUTPUT_CHARACTERS))}`,
  ];
  return inertSource(`${paragraphs(...blocks)}\n`);
}

export interface LandingWarning {
  /** The task whose diff shows it. */
  readonly task: string;
  readonly text: string;
  readonly detail?: string;
}

/** What to know before these tasks land together, in this order. A conflict between two of them is named once. */
export function landingWarnings(tasks: readonly TaskView[]): LandingWarning[] {
  const quoted = (title: string) => `"${oneLine(title, 30)}"`;
  const pairs = new Set<string>();
  return tasks.flatMap((task) => {
    const { id, title, markers, caveats = [], check } = task;
    const warning = (text: string, detail?: string) => ({ task: id, text: `${quoted(title)} ${text}`, detail });
    const conflicts = task.conflicts.flatMap((other) => {
      const files = nameFiles(other.files, 3);
      if (other.task === undefined)
        return warning(`conflicts with ${other.title}`, `In ${files}. It cannot land until that is resolved.`);
      if (!tasks.some((each) => each.id === other.task) || pairs.has(`${other.task} ${id}`)) return [];
      pairs.add(`${id} ${other.task}`);
      return warning(
        `conflicts with ${quoted(other.title)}`,
        `In ${files}. The later one cannot land until that is resolved.`,
      );
    });
    return [
      ...(markers ? [warning('has conflict markers', `In ${nameFiles(markers, 3)}.`)] : []),
      ...conflicts,
      ...(task.conflictsPending ? [warning('may have conflicts that are not known yet')] : []),
      ...(check === 'failed' ? [warning('failed its check')] : []),
      ...(doubtsOf(task).length > 0 ? [warning('needs a closer look', doubtsOf(task).join(' '))] : []),
      ...(caveats.length > 0
        ? [warning(task.bulky ? `would commit ${nameFiles(task.bulky, 2)}` : 'may be incomplete', caveats.join(' '))]
        : []),
    ];
  });
}
