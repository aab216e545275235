import { DroverError, type ErrorCode } from '../../base/errors';
import type { TaskSpec } from '../task/spec';
import type { InventoryRow } from './workspace';

/** A repository and the branch that a task wants there. */
export interface Wanted {
  readonly repo: string;
  readonly branch?: string;
  readonly isolation: TaskSpec['isolation'];
}

export type Mismatch =
  | { readonly problem: 'preparing' | 'missing' | 'unsupported' }
  | { readonly problem: 'ambiguous'; readonly matches: number }
  /** The row is right, but git says otherwise. `found` is a phrase about its worktree. */
  | { readonly problem: 'disagrees'; readonly found: string };

/** The one ready row that fits what is wanted, or why there is none. */
export function matchRow(inventory: readonly InventoryRow[], wanted: Wanted): { row: InventoryRow } | Mismatch {
  const rows = inventory.filter(({ repo }) => repo === wanted.repo);
  // Once a repository has a row with a branch, its rows without one are out of date and never match.
  const candidates = rows.some(({ branch }) => branch !== undefined)
    ? rows.filter(({ branch }) => branch !== undefined && branch === wanted.branch)
    : rows;

  const [row, ...others] = candidates.filter(({ status }) => status === 'ready');
  if (!row) return { problem: candidates.some(({ status }) => status === 'preparing') ? 'preparing' : 'missing' };
  if (others.length > 0) return { problem: 'ambiguous', matches: others.length + 1 };
  return (row.kind === 'inPlace') === (wanted.isolation === 'none') ? { row } : { problem: 'unsupported' };
}

/** How git's own list differs from a row, if it does. */
export function compareWithGit(
  row: InventoryRow,
  listed: { readonly branch?: string; readonly missing: boolean; readonly unlinked?: boolean } | undefined,
): Mismatch | undefined {
  const disagrees = (found: string): Mismatch => ({ problem: 'disagrees', found: `${row.worktree ?? ''} ${found}` });
  if (!listed) return disagrees('is not a worktree that git knows');
  if (listed.missing) return disagrees('has been deleted');
  if (listed.unlinked) return disagrees('has had its .git deleted, replaced or pointed elsewhere');
  if (row.branch === undefined || listed.branch === row.branch) return undefined;
  return disagrees(`is on ${listed.branch ?? 'a detached HEAD'}, not on ${row.branch}`);
}

export function reuseRefusal(
  task: { id: string; title: string; whyNone?: [cause: string, advice: string] },
  wanted: Wanted,
  mismatch: Mismatch,
): DroverError {
  const where = wanted.branch === undefined ? wanted.repo : `${wanted.branch} in ${wanted.repo}`;
  const refusal = (code: ErrorCode, cause: string, repair: string) =>
    new DroverError(code, `Cannot use the workspace of "${task.title}": ${cause}. ${repair}`, {
      task: task.id,
      repo: wanted.repo,
      problem: mismatch.problem,
      repair,
    });
  const unsafe = (cause: string, repair: string) =>
    refusal('workspace_reuse_unsafe', cause, `Repair the workspace to ${repair}.`);

  switch (mismatch.problem) {
    case 'preparing':
      return refusal('workspace_preparing', 'it is still being built', 'Try again when it is ready.');
    case 'unsupported':
      return refusal(
        'workspace_reuse_unsupported',
        `it was not made for "isolation: ${wanted.isolation}"`,
        'Duplicate the task to give it a new workspace.',
      );
    case 'missing':
      if (task.whyNone) return refusal('workspace_reuse_unsafe', ...task.whyNone);
      return unsafe(`it has no ready worktree for ${where}`, 'build one from the work that was last saved');
    case 'ambiguous':
      return unsafe(`it lists ${mismatch.matches} worktrees for ${where}`, 'keep the one that git confirms');
    case 'disagrees':
      return unsafe(mismatch.found, 'go on from the files that are there, or else from those last saved');
  }
}
