/** The first release with `merge-tree --write-tree`, on which forecasts and landing rest. */
export const OLDEST_GIT = '2.38';

export const isGitTooOld = (version: string): boolean => version.localeCompare(OLDEST_GIT, 'en', { numeric: true }) < 0;
