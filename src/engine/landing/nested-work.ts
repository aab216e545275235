import { DroverError } from '../../base/errors';
import type { Checkout } from '../ports/git';
import { shortIds } from './remote-base';

interface Work {
  readonly head: string;
  /** What the task's own commits are on top of. */
  readonly origin: string;
  /** The commits that are not the task's to publish. */
  readonly without: readonly string[];
  /** Each of its commits is published, and not only what they add up to. */
  readonly withHistory: boolean;
}

/** A repository holds only a pointer to a nested one, so what is in that has to be on its own remote first. */
export async function assertNestedPublished(git: Checkout, folder: string, work: Work, lead = ''): Promise<void> {
  const { head, origin, without, withHistory } = work;
  const commits = withHistory ? await git.commits(head, without) : [];
  const steps = commits.flatMap(({ id, parents: [parent, other] }) =>
    parent && !other ? [[parent, id] as const] : [],
  );
  const found = await git.unpublishedWork([[origin, head], ...steps]);
  if (!found) return;
  const { path, commit } = found;
  throw new DroverError(
    'unsaved_repository',
    commit === undefined
      ? `${lead}the repository at ${path} in ${folder} has uncommitted changes, which would be left behind. Commit and push them there, or undo them, then try again.`
      : `${lead}it points ${path} at the commit ${shortIds([commit])}, which exists only in ${folder}. Push that commit from there, then try again.`,
    { folder, nested: [path] },
  );
}
