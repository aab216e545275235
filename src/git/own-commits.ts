export const DROVER_IDENTITY = {
  GIT_AUTHOR_NAME: 'Drover',
  GIT_AUTHOR_EMAIL: 'drover@localhost',
  GIT_COMMITTER_NAME: 'Drover',
  GIT_COMMITTER_EMAIL: 'drover@localhost',
};

export const commitTreeArgs = (tree: string, parents: readonly string[]): string[] => [
  ...['commit-tree', tree],
  ...parents.flatMap((parent) => ['-p', parent]),
];

/** With a fixed date, a temporary commit gets the same id each time, so repeated forecasts add nothing to the repository. */
export const SCAFFOLD = { ...DROVER_IDENTITY, GIT_AUTHOR_DATE: '@1 +0000', GIT_COMMITTER_DATE: '@1 +0000' };
