const ON_WINDOWS = /^([a-z]:|\\\\)/i;

/** Windows takes either slash and any case, and the editor writes a drive's letter in another case than git does. */
const namesIn = (path: string): string[] =>
  (ON_WINDOWS.test(path) ? path.toLowerCase().split(/[\\/]/) : path.split('/')).filter(Boolean);

/** Whether `path` is `folder` or lies under it. Both are absolute, and a path that goes back up with `..` never does. */
export function isWithin(folder: string, path: string): boolean {
  const [outer, inner] = [namesIn(folder), namesIn(path)];
  return outer.every((name, index) => name === inner[index]) && !inner.slice(outer.length).includes('..');
}
