import { join } from 'node:path';
import { causeIn, nameFiles, oneLine } from '../../base/text';
import type { LandingRequest, Review } from '../../core/review/review';
import type { Status, Task } from '../../core/task/task';
import { refusedCommitPrompt } from '../../core/turn/prompts';
import { taskReposOf } from '../../core/workspace/workspace';
import type { CommandResult } from '../sessions/commands';
import { hookRefusal } from '../workspace/own-work';

const MAX_FILES_LISTED = 100;
const MEND = 'Mend that in its worktree, then land again.';

/** Why a task has to be worked on before it can land. */
export interface Setback {
  readonly code: 'conflict' | 'check_failed' | 'commit_refused';
  /** A clause for the user. */
  readonly cause: string;
  /** What the user is to do, if it does not go to an agent. */
  readonly advice: string;
  /** The message for its agent. Without one, only the user can mend it. */
  readonly instructions?: string;
  readonly conflicted?: Review['conflicted'];
}

export function conflictIn({ workspace }: Task, conflicted: NonNullable<Review['conflicted']>): Setback | undefined {
  const taskRepos = taskReposOf(workspace);
  const files = taskRepos.flatMap(({ repo, row }, index) =>
    (conflicted[repo.path] ?? []).map((path) => (index === 0 ? path : join(row.worktree ?? '', path))),
  );
  if (files.length === 0) return undefined;
  const base = taskRepos.find(({ repo }) => conflicted[repo.path]?.length)?.repo.baseBranch ?? 'its base';
  return {
    code: 'conflict',
    cause: `it conflicts with ${base} in ${nameFiles(files)}`,
    advice: `The merge is left open, and you need not commit it. ${MEND}`,
    instructions: [
      `Other work has landed on ${base}. I merged it into your branch, and these files conflict: ${nameFiles(files, MAX_FILES_LISTED)}`,
      'Edit each so that it keeps what both sides meant and has no conflict markers. A file without markers is binary, or one side deleted it: keep it or delete it. What the other side took out stays out, since it may have been dropped on purpose. Do not abort the merge. You need not commit.',
    ].join('\n\n'),
    conflicted,
  };
}

export const failedCheck = (command: string, { ending, output }: CommandResult, isOwn = true): Setback => ({
  code: 'check_failed',
  cause: isOwn
    ? 'its check fails once it is up to date with its base'
    : `it breaks "${oneLine(command)}", the check of a task that was landing with it`,
  advice: MEND,
  instructions: `Your branch is now up to date with its base, where other work may have landed, and the check \`${command}\` ${ending}. Make it pass without undoing that work. The end of its output:\n\n${output}`,
});

/** Throws `error` again, unless it is a hook's refusal of the message. */
export function refusedMessage(error: unknown, { message, usersMessage }: LandingRequest): Setback {
  const refusal = hookRefusal(error);
  if (refusal?.about !== 'message') throw error;
  return {
    code: 'commit_refused',
    cause: `a hook refused its commit message (${oneLine(refusal.output, 1000)})`,
    advice: 'Land it with another message, in the Land dialog or with --message.',
    instructions: usersMessage ? undefined : refusedCommitPrompt(message, refusal),
  };
}

export const failedInBatch = (
  command: string,
  { ending, output }: Pick<CommandResult, 'ending' | 'output'>,
): Setback => ({
  code: 'check_failed',
  cause: `with its commits, "${oneLine(command)}" fails in a fresh worktree (${oneLine(causeIn(output, 200), 200) || ending})`,
  advice: `It may rely on files that git ignores, such as a package that no manifest names. ${MEND}`,
  instructions: `Your branch is now up to date with its base. In a fresh checkout, after the repository's setup, \`${command}\` passes without your commits and ${ending} with them. If it passes for you, your work may rely on files that git ignores, such as a package that no manifest names. Make it pass without undoing other work. The end of its output:\n\n${output}`,
});

/** A task that had failed its check is no more ready for having been in the merge queue. */
export const statusBeforeLanding = ({ landing }: Review): Status =>
  landing?.failure === undefined ? { state: 'review' } : { state: 'failed', reason: 'check', detail: landing.failure };
