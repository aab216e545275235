// Paths here are git's: from the top of a worktree, with forward slashes. A folder's ends in one.

/** Folders that belong to a package manager or a compiler, which goes on writing there as a task runs. */
const TOOLS_FOLDER =
  /^(node_modules|bower_components|vendor|Pods|\.?venv|\.tox|__pycache__|.+\.egg-info|conda-meta|\.gradle|\.bundle)$/;
/** Files by which such a folder of any other name is known. */
const MARKER = /^(.+\/)(pyvenv\.cfg|CACHEDIR\.TAG|conda-meta\/history)$/;

const foldersOf = (path: string): string[] => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1));

/** The outermost folders among `paths` that are wholly a tool's. */
export function installedFolders(paths: readonly string[]): string[] {
  const marked = new Set(paths.map((path) => MARKER.exec(path)?.[1]));
  const isInstalled = (folder: string) => marked.has(folder) || TOOLS_FOLDER.test(folder.split('/').at(-2) ?? '');
  return [...new Set(paths.flatMap((path) => foldersOf(path).find(isInstalled) ?? []))];
}

/** The outermost folders of installed packages among `paths`. Others of a tool's, such as `vendor`, are often committed. */
export function packageFolders(paths: readonly string[]): string[] {
  const environments = new Set(paths.map((path) => /^(.+\/)pyvenv\.cfg$/.exec(path)?.[1]));
  const holdsPackages = (folder: string) => environments.has(folder) || `/${folder}`.endsWith('/node_modules/');
  return [...new Set(paths.flatMap((path) => foldersOf(path).find(holdsPackages) ?? []))];
}

/** Gives a test of whether a path is one of `paths`, or is in a folder among them. */
export function within(paths: readonly string[]): (path: string) => boolean {
  const all = new Set(paths);
  return (path) => all.has(path) || foldersOf(`${path}/`).some((folder) => all.has(folder));
}
