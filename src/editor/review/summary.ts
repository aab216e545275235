import { oneLine, paragraphs, plainText, tail } from '../../base/text';
import type { TaskChanges } from '../../core/review/review';
import { codeBlock, inertSource } from '../inert-text';
import { joined, sizeWords } from '../tree/wording';

/** Enough of a failed check's output to see why. Its log has the rest. */
const OUTPUT_CHARACTERS = 2000;

const standingWords = { passed: '✓ Check passed', failed: '✗ Check failed', stale: '⚠ Changed since its check' };

/** The page that heads a task's diff. */
export function summaryOf({ title, summary, assumptions, check, stale, size }: TaskChanges): string {
  const blocks = [
    `# ${oneLine(title, 200)}\n${joined(check ? `${standingWords[check.standing]}: ${oneLine(check.command)}` : 'Not checked', sizeWords(size))}`,
    stale && '⚠ A task that this one follows has changed since it started.',
    summary && plainText(summary).trim(),
    assumptions.length > 0 &&
      ['## Decided without you', ...assumptions.map((text) => `- ${oneLine(text, 2000)}`)].join('\n'),
    check?.standing === 'failed' && `## Output of the check\n${codeBlock(tail(check.output, OUTPUT_CHARACTERS))}`,
  ];
  return inertSource(`${paragraphs(...blocks)}\n`);
}
