// What Drover writes on a forge. It goes out under the user's name, and much of it is an agent's text.
import { fenceFor, head, oneLine, paragraphs, plainText } from '../../base/text';
import { checkStanding } from '../review/review';
import type { Issue } from '../task/spec';
import { descriptionOf, type Task } from '../task/task';

/** Invisible, and enough to keep the characters around it from being read as syntax. */
const WORD_JOINER = '\u2060';
const MAX_TEXT = 15_000;

const REFERENCE = String.raw`https?://\S+?/(?:issues|pull)/\d+|(?:[\w.-]+/[\w.-]+)?#\d+|gh-\d+`;
const CLOSING = new RegExp(
  String.raw`(?<![a-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)([\s:*_~<(\\]{0,40}(?:\[[^\]\n]{0,200}\]\(|\[)?(${REFERENCE}))`,
  'gi',
);

/** A text that closes no issue but the task's own: "Fixes #7" becomes "Refs #7". */
export const withoutClosing = (text: string, own: Issue | undefined): string =>
  text.replace(CLOSING, (whole, rest: string, reference: string) =>
    reference === own?.reference || reference === own?.url ? whole : `Refs${/^[\s:]/.test(rest) ? '' : ' '}${rest}`,
  );

/** A text that also mentions nobody, not even by way of an entity, and hides nothing that comes after it. */
export const disarmed = (text: string, own: Issue | undefined): string =>
  withoutClosing(plainText(text), own).replace(/(?<![a-z0-9])@(?=\S)|&(?=#|\w+;)|<(?=!--)/gi, `$&${WORD_JOINER}`);

/** A code block that is left open would swallow all that follows it. */
function withFencesClosed(text: string): string {
  let open: string | undefined;
  for (const [, fence = '', rest] of text.matchAll(/^ {0,3}(`{3,}|~{3,})(.*)$/gm)) {
    if (open === undefined) open = rest?.includes('`') ? undefined : fence;
    else if (fence.startsWith(open) && !rest?.trim()) open = undefined;
  }
  return open === undefined ? text : `${text}\n${open}`;
}

const agentsText = (text: string, { spec }: Task) => withFencesClosed(disarmed(head(text, MAX_TEXT), spec.issue));

const automatic = (mark: string, text: string) =>
  paragraphs(`<!-- drover:${mark} -->`, text, '_Posted automatically by Drover._');

/** What names one of Drover's posts. A reply that quotes it does not begin with that. */
export const markOf = (text: string): string | undefined => /^<!-- drover:(\S+) -->/.exec(text)?.[1];

function checkSentence({ spec, review }: Task): string {
  if (!spec.check) return 'No check was run.';
  const command = disarmed(oneLine(spec.check.command, 300), spec.issue);
  const fence = fenceFor(command, 1);
  const words = { passed: 'passed', failed: 'failed', stale: 'has not run on the latest changes', none: 'was not run' };
  const shown = fence.length > 1 ? `${fence} ${command} ${fence}` : `${fence}${command}${fence}`;
  return `The check ${shown} ${words[checkStanding(review) ?? 'none']}.`;
}

/** In the order in which they claim a template's headings, since "Describe your tests" is about tests. */
const SECTIONS = {
  check: /\b(test(s|ed|ing)?|verif\w+|validation|qa)\b/i,
  issue: /\b(issues?|tickets?|related)\b/i,
  description: /\b(summary|descri\w+|overview|what|changes|purpose|motivation)\b/i,
};
type Section = keyof typeof SECTIONS;

const HEADING = /^#{1,6} .*/;
/** A line such as "Fixes # (issue)", for the author to complete. */
const PLACEHOLDER = /^[ \t*-]*(?:closes|fixes|resolves):? *#(?!\d).*\n?/gim;

/** Puts each text under the template's heading for it, and gives those that found none. Boxes are left for a person to tick. */
function fillIn(template: string, texts: Readonly<Record<Section, string | undefined>>) {
  const left = { ...texts };
  const bare = plainText(template)
    .replace(/<!--[^]*?-->/g, '')
    .replace(PLACEHOLDER, '');
  const blocks = bare.split(/^(?=#{1,6} )/m).map((block) => {
    const heading = HEADING.exec(block)?.[0] ?? '';
    const section = (Object.keys(SECTIONS) as Section[]).find((name) => SECTIONS[name].test(heading));
    const text = section && left[section];
    if (section) left[section] = undefined;
    return paragraphs(heading, text, block.slice(heading.length).trim());
  });
  return { filled: paragraphs(...blocks), left };
}

/** `issue` is the line that names the task's issue. */
export function pullRequestBody(task: Task, template: string | undefined, issue: string | undefined): string {
  const description = agentsText(descriptionOf(task)?.body ?? '', task);
  const { filled, left } = fillIn(head(template ?? '', MAX_TEXT), { description, check: checkSentence(task), issue });
  const assumed = task.assumptions.map((text) => `- ${disarmed(oneLine(text, 300), task.spec.issue)}`);
  const assumptions = assumed.length > 0 && paragraphs('The agent decided these by itself:', assumed.join('\n'));
  return automatic(task.id, paragraphs(left.issue, left.description, filled, left.check, assumptions));
}

/** The answer to reviewers after a round. `pushed` is its commit, if it changed anything. */
export const replyBody = (task: Task, mark: string, account: string | undefined, pushed: string | undefined): string =>
  automatic(
    mark,
    paragraphs(
      pushed === undefined ? 'Nothing was changed.' : `Pushed ${pushed.slice(0, 12)}. ${checkSentence(task)}`,
      account && agentsText(account, task),
    ),
  );
