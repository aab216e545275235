// A task can write outside its worktree, and so can the user at the same time. Git does not say who it was.
import { nameFiles } from '../../base/text';

/** What changed in one other worktree, or on a branch that no worktree has. */
export interface RecentWork {
  readonly folder?: string;
  readonly branch?: string;
  /** The latest commit that was made there, if any was. */
  readonly commit?: string;
  /** Uncommitted. */
  readonly files: readonly string[];
}

export const WORKED_ELSEWHERE = 'It seems to have worked outside its worktree:';

export const workedElsewhere = ({ caveats = [] }: { readonly caveats?: readonly string[] }): boolean =>
  caveats.some((text) => text.startsWith(WORKED_ELSEWHERE));

const LEADS_TO_CHECKOUT = /DROVER_CHECKOUT|--git-common-dir/;
const MAKES_WORKTREE = /EnterWorktree|\bworktree add\b/;

function mentions(text: string, name: string): boolean {
  const [, ...rests] = text.split(name);
  return rests.some((rest) => !/^[\w-]/.test(rest));
}

/** Whether any of a task's commands or tool calls leads to where the work is. */
export function leadsTo(actions: readonly string[], { folder, branch }: RecentWork, checkout: string): boolean {
  return actions.some((text) => {
    if (folder !== undefined && mentions(text, folder)) return true;
    if (folder === checkout) return LEADS_TO_CHECKOUT.test(text);
    return MAKES_WORKTREE.test(text) || (folder === undefined && branch !== undefined && mentions(text, branch));
  });
}

export function describePlace({ folder, branch, commit, files }: RecentWork, checkout: string): string {
  const what = [
    ...(files.length > 0 ? [nameFiles(files, 3)] : []),
    ...(commit === undefined ? [] : [`commit ${commit.slice(0, 8)}${branch === undefined ? '' : ` on ${branch}`}`]),
  ].join(' and ');
  if (folder === undefined) return what;
  return `${what} in ${folder === checkout ? 'your checkout' : 'the worktree'} ${folder}`;
}
