import { createHash } from 'node:crypto';
import { basename, join } from 'node:path';
import type { Workspace } from '../../core/workspace/workspace';

export const shortHash = (...parts: readonly string[]): string =>
  createHash('sha256').update(parts.join('\0')).digest('hex').slice(0, 10);

/** What lies where under Drover's folder on the far side. */
export const farLayout = (root: string, task: string) => ({
  /** As at home, so that git's confinement of a sandboxed worktree holds there too. */
  worktrees: join(root, 'worktrees', task),
  sandbox: join(root, 'sandboxes', task),
  sessions: join(root, 'sessions'),
  own: join(root, 'tasks', task),
  shared: join(root, 'tasks', task, 'shared'),
  /** In a pod: the CLIs' own folders, with their transcripts. */
  agents: join(root, 'tasks', task, 'agents'),
  parcels: join(root, 'tasks', task, 'parcels'),
  repo: (checkout: string) => join(root, 'repos', shortHash(checkout), basename(checkout) || 'repository'),
});

export interface LocalFolders {
  readonly worktrees: string;
  readonly shared: string;
}

/** Both of a task's folders have its id in their paths, so they can be replaced wherever they stand in a text. */
export function translation(root: string, task: string, { repos }: Workspace, local: LocalFolders) {
  const far = farLayout(root, task);
  const swap = (text: string, from: LocalFolders, to: LocalFolders) =>
    text.replaceAll(from.worktrees, () => to.worktrees).replaceAll(from.shared, () => to.shared);
  return {
    there: (text: string) => (repos.some(({ path }) => path === text) ? far.repo(text) : swap(text, local, far)),
    here: (text: string) => swap(text, far, local),
  };
}
