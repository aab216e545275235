import { DroverError } from '../base/errors';
import { plainText, tail } from '../base/text';
import { OLDEST_GIT } from '../base/versions';

export interface Outcome {
  /** -1 if git could not start, or a signal ended it. */
  readonly code: number;
  readonly stdout: Buffer;
  readonly stderr: string;
}

const MAX_WORDS = 4000;

/** What git, or a hook that it ran, had to say. */
export const wordsOf = ({ code, stdout, stderr }: Outcome): string =>
  tail(plainText(`${stdout.subarray(-MAX_WORDS).toString()}\n${stderr}`).trim(), MAX_WORDS) || `exit code ${code}`;

export function faultOf(args: readonly string[], folder: string, outcome: Outcome): DroverError {
  if (/spawn git ENOENT/.test(outcome.stderr))
    return new DroverError(
      'git_missing',
      `Git was not found on PATH. Install git ${OLDEST_GIT} or later, then try again.`,
    );

  const path = /dubious ownership in repository at '(.*)'/.exec(outcome.stderr)?.[1];
  if (path !== undefined)
    return new DroverError(
      'dubious_ownership',
      `Git does not trust ${path}, because another user owns it. If you trust that repository, add it to git's safe.directory.`,
      { path },
    );

  if (/not a git repository|must be run in a work tree/.test(outcome.stderr))
    return new DroverError(
      'not_a_repository',
      `${folder} is not in a git checkout. Open a repository, or run "git init" there and make a first commit.`,
      { folder },
    );

  return new DroverError('git_failed', `git ${args[0] ?? ''} failed in ${folder}: ${wordsOf(outcome)}`);
}
