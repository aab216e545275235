// Pull requests as clients see them. The webviews bundle this file, so it imports no schema.
import { count, nameFiles, oneLine } from '../../base/text';
import type { PullRequestStatus } from './pull-request';

type Standing = Partial<Pick<PullRequestStatus, 'draft' | 'checks' | 'review' | 'mergeable' | 'autoMerge'>>;

/** All but its first four fields are there only while it is open and its task is not over. */
export interface PullRequestView extends Standing {
  readonly repo: string;
  readonly url: string;
  readonly number?: number;
  readonly state: PullRequestStatus['state'];
  readonly watched?: boolean;
  /** The task has work that it lacks. */
  readonly unpushed?: boolean;
  /** The names of the checks that fail here alone, and of those that fail on the base too. */
  readonly failing?: readonly string[];
  readonly failingOnBase?: readonly string[];
  /** What has yet to go to the agent, such as "1 failed check and 2 comments". */
  readonly unsent?: string;
  /** Those whose comments never go to the agent. */
  readonly strangers?: readonly string[];
  /** Why Drover cannot see it, or not all of it. */
  readonly problem?: string;
}

/** What Drover does by itself to get a task's work into its pull requests. */
export interface PublishingView {
  readonly underWay?: boolean;
  /** The title of the predecessor that has to be merged first. */
  readonly waitsFor?: string;
  /** Why the work is not pushed until the user says so, as a clause. */
  readonly held?: string;
  /** It has to be merged with its base or with what others pushed, and that conflicts. */
  readonly clash?: boolean;
  readonly problem?: string;
  /** How many times its pull requests have sent it back to work. */
  readonly rounds?: number;
}

export interface PullRequestCommentView {
  readonly id: string;
  readonly author: string;
  readonly text: string;
  readonly url: string;
  /** Its file and lines. */
  readonly place?: string;
  readonly standing: keyof typeof commentStandings;
}

export const commentStandings = {
  sent: 'sent to the agent',
  unsent: 'not sent yet',
  settled: 'needs nothing',
  untrusted: 'not known to have write access, so never sent',
};

interface Shown {
  readonly pullRequests?: readonly PullRequestView[];
  readonly publishing?: PublishingView;
}

const REVIEWS = { approved: 'approved', changes: 'changes requested', required: 'needs a review' };
const MERGEABLE = { yes: 'can merge', conflict: 'conflicts', blocked: 'cannot merge yet', behind: 'behind its base' };

export const openPullRequests = ({ pullRequests = [] }: Shown): PullRequestView[] =>
  pullRequests.filter(({ state }) => state === 'open');

export const pullRequestName = ({ number }: { readonly number?: number }): string =>
  number === undefined ? 'PR' : `PR #${number}`;

function checkWords({ checks }: PullRequestView): string | undefined {
  if (!checks?.total) return undefined;
  const { passed, failed, total } = checks;
  if (failed > 0) return `${count(failed, 'check')} failed`;
  return passed === total ? 'checks passed' : `${passed} of ${count(total, 'check')} passed`;
}

/** How it stands, in a few words. */
export function standingWords(pr: PullRequestView): string {
  if (pr.state !== 'open') return pr.state;
  const words = [
    pr.problem && 'not up to date',
    pr.unpushed && 'later work not pushed yet',
    pr.draft && 'draft',
    checkWords(pr),
    pr.review && REVIEWS[pr.review],
    pr.mergeable && MERGEABLE[pr.mergeable],
    pr.autoMerge && 'auto-merge on',
  ];
  return words.filter(Boolean).join(', ') || (pr.watched ? 'open' : '');
}

/** For a row: each pull request with its standing, or what stands before there is one. */
export function pullRequestWords({ pullRequests = [], publishing = {} }: Shown): string[] {
  const { underWay, waitsFor, held, problem } = publishing;
  const isFirst = pullRequests.length === 0;
  return [
    ...pullRequests.map((pr) => [pullRequestName(pr), standingWords(pr)].filter(Boolean).join(': ')),
    ...(underWay ? [isFirst ? 'opening its PR' : 'pushing'] : []),
    ...(waitsFor === undefined ? [] : [`its PR waits for "${oneLine(waitsFor, 40)}" to merge`]),
    ...(isFirst && (held ?? problem) ? ['PR not opened'] : []),
  ];
}

export const hasUnsentFeedback = (task: Shown): boolean =>
  !!task.publishing?.clash || openPullRequests(task).some(({ unsent }) => unsent);

/** What stands between the task and a merge, a sentence each. */
export function pullRequestTroubles({ pullRequests = [], publishing = {} }: Shown): string[] {
  const { held, problem, underWay } = publishing;
  // What is known is of the commit that is about to be replaced.
  if (underWay) return [];
  const undone = pullRequests.length === 0 ? 'Its pull request was not opened' : 'Its latest work was not pushed';
  const sentences = pullRequests.flatMap((pr) => {
    const { failing = [], failingOnBase = [] } = pr;
    const name = pullRequestName(pr);
    return [
      pr.state === 'closed' && `${name} was closed without being merged. The work is kept, and can go into a new one.`,
      failing.length > 0 && `${name} fails ${nameFiles(failing, 5)}.`,
      failingOnBase.length > 0 && `${name} fails ${nameFiles(failingOnBase, 5)}, as its base does.`,
      pr.mergeable === 'conflict' && `${name} conflicts with its base.`,
      pr.unsent && `Not sent to the agent yet, from ${name}: ${pr.unsent}.`,
      pr.unsent && pr.unpushed && 'No round begins by itself while it has work that is not pushed.',
      pr.problem,
    ];
  });
  return [held && `${undone}, because ${held}.`, problem, ...sentences].flatMap((text) => text || []);
}

export const strangerSentence = (pr: Pick<PullRequestView, 'number'>, logins: readonly string[]): string =>
  `Comments on ${pullRequestName(pr)} by ${nameFiles(logins, 5)} are for you to read. They do not go to the agent.`;

export const strangerSentences = ({ pullRequests = [] }: Shown): string[] =>
  pullRequests.flatMap((pr) => (pr.strangers?.length ? strangerSentence(pr, pr.strangers) : []));
