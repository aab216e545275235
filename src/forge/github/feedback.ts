// What people and checks have said of one pull request.
import * as z from 'zod';
import { head, oneLine, paragraphs, plainText } from '../../base/text';
import type { FailedCheck, Feedback, ForgeComment } from '../../core/forge/pull-request';
import type { Address } from './addresses';
import { AUTHORED, authoredSchema, authorsOf, type Authored } from './authors';
import { MAX_PAGES, nodesOf, PAGE_INFO, pageOf, type Gh } from './gh';
import { FAILED_STATES } from './look';

const MAX_TEXT = 10_000;
const MAX_SUMMARY = 2000;
const MAX_QUOTED_LINES = 12;
const MAX_QUOTED_LINE = 200;
const LOG_LINES = 150;

const SAID = `id url body createdAt isMinimized ${AUTHORED}`;
const checksAfter = (cursor: string) =>
  `statusCheckRollup { contexts(first: 100, after: ${cursor}) { nodes { ...Check } ${PAGE_INFO} } }`;

/** A list that has ended is asked for again after its last item, and is then empty. */
const FEEDBACK = `query Feedback($owner: String!, $name: String!, $number: Int!,
  $comments: String, $reviews: String, $threads: String, $checks: String, $baseChecks: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    headRefOid
    comments(first: 50, after: $comments) { nodes { ${SAID} } ${PAGE_INFO} }
    reviews(first: 50, after: $reviews) { nodes { ${SAID} state authorCanPushToRepository } ${PAGE_INFO} }
    reviewThreads(first: 50, after: $threads) { ${PAGE_INFO} nodes {
      isResolved path diffSide line startLine originalLine originalStartLine
      comments(last: 100) { nodes { ${SAID} state diffHunk originalCommit { oid } } }
    } }
    commits(last: 1) { nodes { commit { oid ${checksAfter('$checks')} } } }
    baseRef { target { ... on Commit { ${checksAfter('$baseChecks')} } } }
  } }
}
fragment Check on StatusCheckRollupContext {
  ... on CheckRun {
    name conclusion startedAt title summary detailsUrl databaseId
    checkSuite { app { slug } workflowRun { workflow { name } } }
  }
  ... on StatusContext { context state description targetUrl }
}`;

const saidSchema = authoredSchema.extend({
  id: z.string(),
  url: z.string(),
  body: z.string(),
  createdAt: z.string(),
  isMinimized: z.boolean(),
  state: z.string().optional(),
});
type Said = z.output<typeof saidSchema>;

const [text, line] = [z.string().nullish(), z.number().nullable()];
const threadSchema = z.object({
  isResolved: z.boolean(),
  path: z.string(),
  diffSide: z.string(),
  ...{ line, startLine: line, originalLine: line, originalStartLine: line },
  comments: z.object({
    nodes: nodesOf(saidSchema.extend({ diffHunk: z.string(), originalCommit: z.object({ oid: text }).nullable() })),
  }),
});
type Thread = z.output<typeof threadSchema>;

const checkSchema = z.object({
  ...{ name: text, conclusion: text, startedAt: text, title: text, summary: text, detailsUrl: text },
  ...{ context: text, state: text, description: text, targetUrl: text },
  databaseId: z.number().nullish(),
  checkSuite: z
    .object({
      app: z.object({ slug: text }).nullable(),
      workflowRun: z.object({ workflow: z.object({ name: text }) }).nullable(),
    })
    .optional(),
});
type Check = z.output<typeof checkSchema>;

const checked = z.object({ oid: text, statusCheckRollup: z.object({ contexts: pageOf(checkSchema) }).nullish() });
const answerSchema = z.object({
  repository: z.object({
    pullRequest: z.object({
      headRefOid: z.string(),
      comments: pageOf(saidSchema),
      reviews: pageOf(saidSchema),
      reviewThreads: pageOf(threadSchema),
      commits: z.object({ nodes: nodesOf(z.object({ commit: checked })) }),
      baseRef: z.object({ target: checked.nullable() }).nullable(),
    }),
  }),
});

async function readPages(gh: Gh, { host, ...which }: Address, signal: AbortSignal) {
  const pages = [];
  const cursors: Record<string, string> = {};
  for (let hasMore = true; hasMore && pages.length < MAX_PAGES;) {
    const { data } = await gh.graphql({
      ...{ doing: 'read the pull request', host, signal, query: FEEDBACK, schema: answerSchema },
      variables: { ...which, ...cursors },
      tolerated: ['FORBIDDEN'],
    });
    const { headRefOid, comments, reviews, reviewThreads: threads, commits, baseRef } = data.repository.pullRequest;
    const latest = commits.nodes[0]?.commit;
    const [checks, baseChecks] = [latest, baseRef?.target].map((commit) => commit?.statusCheckRollup?.contexts);
    const lists = { comments, reviews, threads, checks, baseChecks };
    pages.push({ ...lists, commit: latest?.oid ?? headRefOid });
    for (const [name, list] of Object.entries(lists))
      if (list?.pageInfo.endCursor) cursors[name] = list.pageInfo.endCursor;
    hasMore = Object.values(lists).some((list) => list?.pageInfo.hasNextPage);
  }
  return pages;
}

export async function readFeedback(gh: Gh, address: Address, signal: AbortSignal): Promise<Omit<Feedback, 'version'>> {
  const pages = await readPages(gh, address, signal);
  const commit = pages[0]?.commit ?? '';
  const reviews = pages.flatMap((page) => page.reviews.nodes);
  const all = [
    ...[...pages.flatMap((page) => page.comments.nodes), ...reviews].map((said) => ({ said, thread: undefined })),
    ...pages
      .flatMap((page) => page.threads.nodes)
      .flatMap((thread) => thread.comments.nodes.map((said) => ({ said, thread }))),
    // Only its author sees a review that has not been submitted.
  ].filter(({ said }) => said.body.trim() !== '' && said.state !== 'PENDING');
  const authored: Authored[] = [...reviews, ...all.map(({ said }) => said)];
  const authorOf = await authorsOf(gh, address, authored, signal);

  const comments = all.map(({ said, thread }): ForgeComment => ({
    id: said.id,
    author: authorOf(said),
    text: head(plainText(said.body).trim(), MAX_TEXT),
    url: said.url,
    atMs: Date.parse(said.createdAt),
    settled: asksNothing(said) || !!thread?.isResolved,
    place: thread && placeOf(thread, commit),
  }));
  const failingOnBase = failedAmong(pages.flatMap((page) => page.baseChecks?.nodes ?? [])).map(nameOf);
  const ofHead = pages.flatMap((page) => (page.commit === commit && page.checks?.nodes) || []);
  const failed = failedAmong(ofHead).map((check): FailedCheck => ({
    name: nameOf(check),
    summary: head(
      plainText(paragraphs(...[check.title, check.summary, check.description].map((each) => each ?? ''))),
      MAX_SUMMARY,
    ),
    url: check.detailsUrl ?? check.targetUrl ?? undefined,
    // The check run of an Actions job has the job's id.
    log: check.checkSuite?.app?.slug === 'github-actions' ? check.databaseId?.toString() : undefined,
    failsOnBase: failingOnBase.includes(nameOf(check)),
  }));
  return { head: commit, failed, comments: comments.sort((one, other) => one.atMs - other.atMs) };
}

const asksNothing = ({ isMinimized, state }: Said) => isMinimized || state === 'APPROVED' || state === 'DISMISSED';

const nameOf = ({ name, context, checkSuite }: Check): string =>
  oneLine([checkSuite?.workflowRun?.workflow.name, name ?? context].filter(Boolean).join(' / '), 200);

/** A check can have run several times on one commit, and its latest run counts. One that has not started is the latest. */
function failedAmong(checks: readonly Check[]): Check[] {
  const inOrder = checks.toSorted((one, other) => (one.startedAt ?? '9').localeCompare(other.startedAt ?? '9'));
  const latest = new Map(inOrder.map((check) => [nameOf(check), check]));
  return [...latest.values()].filter(({ conclusion, state }) => FAILED_STATES.includes(conclusion ?? state ?? ''));
}

/** A thread whose lines have since been changed has only the numbers that they had then. */
function placeOf(thread: Thread, headCommit: string): ForgeComment['place'] {
  const [first] = thread.comments.nodes;
  const isCurrent = thread.line !== null;
  const endLine = thread.line ?? thread.originalLine ?? undefined;
  const start = (isCurrent ? thread.startLine : thread.originalStartLine) ?? endLine;
  const side = thread.diffSide === 'LEFT' ? 'old' : 'new';
  if (endLine === undefined || start === undefined) return { path: thread.path, side, quote: '' };
  const line = Math.min(start, endLine);
  // A comment's hunk ends at the last of its lines.
  const hunk = plainText(first?.diffHunk ?? '').split('\n');
  const ofSide = hunk.slice(1).filter((each) => each.startsWith(' ') || each.startsWith(side === 'old' ? '-' : '+'));
  const quoted = ofSide.slice(line - endLine - 1).slice(0, MAX_QUOTED_LINES);
  const commit = side === 'old' ? undefined : isCurrent ? headCommit : (first?.originalCommit?.oid ?? undefined);
  const quote = quoted.map((each) => head(each.slice(1), MAX_QUOTED_LINE)).join('\n');
  return { path: thread.path, side, line, endLine, commit, quote };
}

/** The one thing that GraphQL does not have. */
export async function failureLog(gh: Gh, { host, owner, name }: Address, job: string, signal: AbortSignal) {
  const args = ['api', `repos/${owner}/${name}/actions/jobs/${job}/logs`];
  const call = { doing: 'read the log', host, signal };
  // A recent gh prints no coloured log without this flag, and an older one does not know it.
  const first = await gh.attempt([...args, '--allow-escape-sequences'], call);
  const { code, stdout } = first.stderr.includes('unknown flag') ? await gh.attempt(args, call) : first;
  return code === 0 ? failingPart(stdout) || undefined : undefined;
}

/** The step with the last error, up to that error. After it, a job's log goes on with its cleaning up. */
function failingPart(log: string): string {
  const lines = plainText(log)
    .split('\n')
    .map((each) => each.replace(/^\ufeff?\d{4}-\d\d-\d\dT\S+Z ?/, ''));
  const end = lines.findLastIndex((each) => each.startsWith('##[error]')) + 1 || lines.length;
  const step = lines.slice(0, end).findLastIndex((each) => each.startsWith('##[group]Run '));
  const part = lines.slice(Math.max(0, step, end - LOG_LINES), end).filter((each) => each !== '##[endgroup]');
  return part.join('\n').replaceAll('##[group]', '').trim();
}
