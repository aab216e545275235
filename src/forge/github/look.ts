// The request that is made every minute. GitHub charges a point for each hundred lists that a query may read, so this
// reads six for a pull request and none inside another's items. What was said is read only when that has changed.
import { createHash } from 'node:crypto';
import * as z from 'zod';
import { oneLine } from '../../base/text';
import type { PullRequestStatus } from '../../core/forge/pull-request';
import type { Sighting } from '../../engine/ports/forge';
import type { Address } from './addresses';
import { nodesOf, type Gh } from './gh';

/** GitHub stops a query that takes ten seconds. */
const AT_ONCE = 100;

export const FAILED_STATES = ['FAILURE', 'TIMED_OUT', 'STARTUP_FAILURE', 'ERROR'];
const PASSED_STATES = ['SUCCESS', 'NEUTRAL', 'SKIPPED'];

const STATUS = `fragment Status on PullRequest {
  state isDraft updatedAt headRefOid baseRefName mergeable mergeStateStatus reviewDecision
  autoMergeRequest { enabledAt }
  mergeCommit { oid }
  baseRef { target { oid ... on Commit { statusCheckRollup { state } } } }
  comments(last: 1) { totalCount }
  reviews(last: 1) { totalCount }
  latestOpinionatedReviews(last: 20, writersOnly: true) { nodes { state } }
  reviewThreads(last: 100) { nodes { isResolved } }
  commits(last: 1) { nodes { commit { statusCheckRollup { contexts(last: 1) {
    checkRunCountsByState { state count }
    statusContextCountsByState { state count }
  } } } } }
}`;

const counts = z.array(z.object({ state: z.string(), count: z.number() })).nullable();
const total = z.object({ totalCount: z.number() });
const contexts = z.object({ checkRunCountsByState: counts, statusContextCountsByState: counts });
const withState = z.object({ state: z.string() });

const statusSchema = z.object({
  state: z.enum(['OPEN', 'MERGED', 'CLOSED']),
  isDraft: z.boolean(),
  updatedAt: z.string(),
  headRefOid: z.string(),
  baseRefName: z.string(),
  mergeable: z.string(),
  mergeStateStatus: z.string(),
  reviewDecision: z.string().nullable(),
  autoMergeRequest: z.object({}).nullable(),
  mergeCommit: z.object({ oid: z.string() }).nullable(),
  baseRef: z
    .object({ target: z.object({ oid: z.string(), statusCheckRollup: withState.nullish() }).nullable() })
    .nullable(),
  comments: total,
  reviews: total,
  latestOpinionatedReviews: z.object({ nodes: nodesOf(withState) }).nullable(),
  reviewThreads: z.object({ nodes: nodesOf(z.object({ isResolved: z.boolean() })) }),
  commits: z.object({
    nodes: nodesOf(z.object({ commit: z.object({ statusCheckRollup: z.object({ contexts }).nullable() }) })),
  }),
});
type Status = z.output<typeof statusSchema>;

const answerSchema = z.object({ repository: z.record(z.string(), statusSchema.nullable()).nullable() });

/** `addresses` are all in one repository. The result is in their order. */
export async function look(gh: Gh, addresses: readonly Address[], signal: AbortSignal): Promise<Sighting[]> {
  const [first] = addresses;
  if (!first) return [];
  const { host, owner, name } = first;
  const numbers = addresses.slice(0, AT_ONCE).map(({ number }) => number);
  const fields = [...new Set(numbers)].map((number) => `p${number}: pullRequest(number: ${number}) { ...Status }`);
  const { data, errors } = await gh.graphql({
    ...{ doing: 'look at the pull request', host, signal, schema: answerSchema, variables: { owner, name } },
    query: `query Look($owner: String!, $name: String!) {
      repository(owner: $owner, name: $name) { ${fields.join(' ')} }
    } ${STATUS}`,
    tolerated: ['NOT_FOUND', 'FORBIDDEN'],
  });
  const sightings = numbers.map((number): Sighting => {
    const found = data.repository?.[`p${number}`];
    const error = errors.find(({ path = [] }) => (path[1] ?? `p${number}`) === `p${number}`);
    const problem =
      error && `GitHub does not show ${found ? 'all of ' : ''}PR #${number}: ${oneLine(error.message, 300)}`;
    return found ? { ...sightingOf(found), problem } : { problem };
  });
  return [...sightings, ...(await look(gh, addresses.slice(AT_ONCE), signal))];
}

function sightingOf(found: Status): Sighting {
  const { headRefOid: head, comments, reviews, baseRef } = found;
  const { checkRunCountsByState: runs, statusContextCountsByState: others } =
    found.commits.nodes[0]?.commit.statusCheckRollup?.contexts ?? {};
  const sum = (states?: readonly string[]) =>
    [...(runs ?? []), ...(others ?? [])]
      .filter(({ state }) => states?.includes(state) ?? true)
      .reduce((all, { count }) => all + count, 0);
  const checks = { passed: sum(PASSED_STATES), failed: sum(FAILED_STATES), total: sum() };
  const mergeable = mergeableOf(found);
  const status: PullRequestStatus = {
    state: ({ OPEN: 'open', MERGED: 'merged', CLOSED: 'closed' } as const)[found.state],
    draft: found.isDraft,
    head,
    baseBranch: found.baseRefName,
    checks: checks.total > 0 ? checks : undefined,
    review: reviewOf(found),
    mergeable,
    conflictsWith: mergeable === 'conflict' ? baseRef?.target?.oid : undefined,
    autoMerge: found.autoMergeRequest !== null,
    mergeCommit: found.mergeCommit?.oid,
  };
  if (comments.totalCount + reviews.totalCount + checks.failed === 0) return { status };
  const failures = checks.failed > 0 && [checks.failed, checks.total, baseRef?.target?.statusCheckRollup?.state];
  const signs = [head, found.updatedAt, comments, reviews, found.reviewThreads, failures];
  return { status, version: createHash('sha256').update(JSON.stringify(signs)).digest('hex').slice(0, 16) };
}

/** GitHub decides only where a rule asks for a review. */
function reviewOf({ reviewDecision, latestOpinionatedReviews }: Status): PullRequestStatus['review'] {
  const states = reviewDecision ? [reviewDecision] : (latestOpinionatedReviews?.nodes ?? []).map(({ state }) => state);
  if (states.includes('CHANGES_REQUESTED')) return 'changes';
  return states.includes('APPROVED') ? 'approved' : states.includes('REVIEW_REQUIRED') ? 'required' : undefined;
}

function mergeableOf({ mergeable, mergeStateStatus, isDraft }: Status): PullRequestStatus['mergeable'] {
  if (mergeable === 'CONFLICTING') return 'conflict';
  if (mergeable === 'UNKNOWN' || mergeStateStatus === 'UNKNOWN') return undefined;
  if (mergeStateStatus === 'BEHIND') return 'behind';
  return !isDraft && ['CLEAN', 'HAS_HOOKS', 'UNSTABLE'].includes(mergeStateStatus) ? 'yes' : 'blocked';
}
