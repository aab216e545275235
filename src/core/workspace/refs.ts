/** Git's limit is the file system's 255 bytes, and a letter takes up to four. */
const MAX_SLUG_LETTERS = 40;

/** A title's words, in any script, joined by hyphens. It is safe in a branch's name and in a folder's. */
function slugOf(title: string): string {
  const words =
    title
      .normalize('NFKC')
      .toLowerCase()
      .match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu) ?? [];
  const letters = Array.from(words.join('-'));
  if (letters.length <= MAX_SLUG_LETTERS) return letters.join('') || 'task';
  const cut = letters.slice(0, MAX_SLUG_LETTERS + 1).lastIndexOf('-');
  return letters.slice(0, cut > 0 ? cut : MAX_SLUG_LETTERS).join('');
}

/** The setting, less whatever git forbids in a ref or would take for an option. */
function validPrefix(prefix: string): string {
  const parts = prefix.replace(/[^\p{L}\p{M}\p{N}/._-]+/gu, '-').split('/');
  const valid = parts.map((part) =>
    part
      .replace(/\.{2,}/g, '.')
      .replace(/^[.-]+/, '')
      .replace(/(\.lock)+$/, ''),
  );
  return [...valid.slice(0, -1).filter(Boolean), valid.at(-1)].join('/');
}

/**
 * A branch for a task that git will accept beside `taken`. The id makes it the task's alone, even after the branch has
 * been deleted and is wanted back.
 */
export function branchName(prefix: string, title: string, id: string, taken: readonly string[]): string {
  // On macOS and Windows, names that differ only in case are one file.
  const names = taken.map((name) => name.toLowerCase());
  let stem = `${validPrefix(prefix)}${slugOf(title)}-${id}`;
  // A branch called `drover` leaves no room for a folder of that name.
  if (names.some((name) => stem.toLowerCase().startsWith(`${name}/`))) stem = stem.replaceAll('/', '-');

  for (let number = 1; ; number++) {
    const candidate = number === 1 ? stem : `${stem}-${number}`;
    const lower = candidate.toLowerCase();
    if (!names.some((name) => name === lower || name.startsWith(`${lower}/`))) return candidate;
  }
}

/** Outside `refs/heads`, so that no branch list shows these and no ordinary push sends them. */
export const privateRefs = (task: string): string => `refs/drover/${task}/`;

export const checkpointRefs = (task: string): string => `${privateRefs(task)}checkpoints/`;

/** Named after its commit, so that saving again never overwrites what was saved before. */
export const recoveryRef = (task: string, commit: string): string =>
  `${privateRefs(task)}recovery/${commit.slice(0, 12)}`;

export const BRANCHES = 'refs/heads/';

export const trackingRef = ({ remote, branch }: { remote: string; branch: string }): string =>
  `refs/remotes/${remote}/${branch}`;

/** The copy of a task's commits that its pull request was given, if it could not be given the commits themselves. */
export const publishedRef = (task: string): string => `${privateRefs(task)}published`;
