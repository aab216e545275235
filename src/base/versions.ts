/** Orders dotted numbers. A numeric `localeCompare` would do, but its first call loads a collator, which takes a while. */
export function compareVersions(one: string, other: string): number {
  const [ours = [], theirs = []] = [one, other].map((version) => version.match(/\d+/g)?.map(Number) ?? []);
  const differences = [0, 1, 2].map((index) => (ours[index] ?? 0) - (theirs[index] ?? 0));
  return differences.find((difference) => difference !== 0) ?? 0;
}

/** The first release with `merge-tree --write-tree`, on which forecasts and landing rest. */
export const OLDEST_GIT = '2.38';

export const isGitTooOld = (version: string): boolean => compareVersions(version, OLDEST_GIT) < 0;
