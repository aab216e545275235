import type { Environment } from '../../base/environment';

export interface PullRequest {
  readonly head: string;
  readonly base: string;
  readonly title: string;
  readonly body: string;
  readonly draft: boolean;
}

export interface ForgeRepository {
  /** Returns the address, which is the earlier one's if the branch already has a pull request. */
  openPullRequest(request: PullRequest, signal: AbortSignal): Promise<string>;
}

/** The site that hosts a repository's pull requests. */
export interface Forge {
  /**
   * The repository that a checkout belongs to. Rejects with `gh_missing` if there is no way to reach the site.
   * `secrets` are masked in what it says.
   */
  open(folder: string, environment: Environment, secrets: readonly string[]): Promise<ForgeRepository>;
}
