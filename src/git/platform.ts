// How git differs from one system to another.

/** A worktree's path is longer than its checkout's, and Git for Windows stops at 260 characters unless it is told not to. */
export const optionsOn = (platform: NodeJS.Platform): string[] =>
  platform === 'win32' ? ['-c', 'core.longpaths=true'] : [];

/** Until 2026 Git for Windows took a junction for a folder, and deleted what it led to. npm and pnpm make junctions. */
export const removalFollowsLinksOn = (platform: NodeJS.Platform): boolean => platform === 'win32';

/** A path as git writes it in its settings. */
export const gitPathOn = (platform: NodeJS.Platform, path: string): string =>
  platform === 'win32' ? path.replaceAll('\\', '/') : path;

/** Text in a form in which any spelling of one path is the same. Source code doubles a backslash. */
export function comparableOn(platform: NodeJS.Platform, text: string): string {
  if (platform === 'win32') return text.replace(/\\+/g, '/').toLowerCase();
  return platform === 'darwin' ? text.normalize().toLowerCase() : text;
}
