/** Outside `refs/heads`, so that no branch list shows these and no ordinary push sends them. */
export const privateRefs = (task: string): string => `refs/drover/${task}/`;

export const checkpointRefs = (task: string): string => `${privateRefs(task)}checkpoints/`;

/** Named after its commit, so that saving again never overwrites what was saved before. */
export const recoveryRef = (task: string, commit: string): string =>
  `${privateRefs(task)}recovery/${commit.slice(0, 12)}`;

export const BRANCHES = 'refs/heads/';
