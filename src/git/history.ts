import type { Commit } from '../engine/ports/git';
import type { GitRunner } from './runner';

/** How a reflog describes a commit that was made there, as opposed to one that it was only moved to. */
const MADE_HERE = /^(commit|cherry-pick|revert|am|[^:]*\((pick|continue|squash|fixup|reword|edit)\))( \(\w+\))?:/;

export async function commits(git: GitRunner, tip: string, without: readonly string[]): Promise<Commit[]> {
  // A reflog can have thousands of entries, and can name commits that have been pruned.
  const input = [tip, ...without.map((commit) => `^${commit}`), ''].join('\n');
  const lines = await git.lines(['rev-list', '--reverse', '--topo-order', '--parents', '--ignore-missing', '--stdin'], {
    input,
  });
  return lines.map((line) => {
    const [id = '', ...parents] = line.split(' ');
    return { id, parents };
  });
}

export async function messages(git: GitRunner, tip: string, without: readonly string[]): Promise<string[]> {
  const input = [tip, ...without.map((commit) => `^${commit}`), ''].join('\n');
  const found = await git.fields(['rev-list', '--no-commit-header', '--format=%B%x00', '--stdin'], { input });
  return found.map((message) => message.trim());
}

async function reflog(git: GitRunner, ref: string): Promise<{ commit: string; reason: string }[]> {
  const args = ['log', '--walk-reflogs', '--no-show-signature', '--ignore-missing', '--format=%H %gs', ref, '--'];
  return (await git.lines(args)).map((line) => {
    const [commit = '', ...words] = line.split(' ');
    return { commit, reason: words.join(' ') };
  });
}

export async function formerTips(git: GitRunner, ref: string): Promise<string[]> {
  const tips = (await reflog(git, ref)).map(({ commit }) => commit);
  // A clone logs nothing for its remote branches, so where one began is only the "before" of its oldest entry.
  const first = await git.lines(['rev-parse', '--quiet', '--verify', `${ref}@{${tips.length}}`], { accept: 'any' });
  return [...new Set([...tips, ...first])];
}

export const commitsMadeOn = async (git: GitRunner, ref: string): Promise<string[]> =>
  (await reflog(git, ref)).filter(({ reason }) => MADE_HERE.test(reason)).map(({ commit }) => commit);
