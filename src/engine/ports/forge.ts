import type { Environment } from '../../base/environment';
import type { IssueContent, IssueSummary } from '../../core/forge/issue';
import type { Feedback, PullRequestStatus } from '../../core/forge/pull-request';
import type { LandStrategy } from '../../core/task/spec';
import type { Remote } from './git';

/** By name: the remote that a pull request is made in, and the one that its branch is pushed to. They differ for a fork. */
export interface Route {
  readonly base: string;
  readonly head: string;
}

export interface Branches {
  readonly remotes: readonly Remote[];
  readonly route: Route;
  readonly head: string;
  readonly base: string;
}

export interface NewPullRequest extends Branches {
  readonly title: string;
  readonly body: string;
  readonly draft: boolean;
}

export interface Sighting {
  /** Absent if the forge does not show the pull request. */
  readonly status?: PullRequestStatus;
  /** It changes whenever the feedback may have. Absent if there is none to read. */
  readonly version?: string;
  /** What the forge kept back, and why. */
  readonly problem?: string;
}

export interface IssueQuery {
  readonly labels: readonly string[];
  readonly search?: string;
  readonly limit: number;
}

/** The `data` of a `gh_failed`. */
export interface ForgeTrouble {
  /** `limit` and `offline` pass by themselves, `login` needs the user, and `refused` is the forge's answer to this call. */
  readonly trouble: 'limit' | 'offline' | 'login' | 'refused';
  /** For a limit: the forge's word on when to come back. */
  readonly untilMs?: number;
}

/** The forge as one checkout's user sees it. Every failure is `gh_failed`, with a `ForgeTrouble`. */
export interface ForgeRepository {
  /** The open issues of the checkout's repository, the newest first. */
  issues(query: IssueQuery, signal: AbortSignal): Promise<IssueSummary[]>;
  /** `written` is a number or an address. */
  issue(written: string, remotes: readonly Remote[], signal: AbortSignal): Promise<IssueContent>;

  /** Returns the address, which is the earlier one's if the branch already has an open pull request. */
  openPullRequest(request: NewPullRequest, signal: AbortSignal): Promise<string>;
  /** The address of a branch's latest pull request, whatever has become of it. */
  findPullRequest(branches: Branches, signal: AbortSignal): Promise<string | undefined>;
  /** Pull requests of one repository, by address, in one cheap request. */
  look(urls: readonly string[], signal: AbortSignal): Promise<ReadonlyMap<string, Sighting>>;
  feedback(url: string, signal: AbortSignal): Promise<Omit<Feedback, 'version'>>;
  /** The failing part of a check's `log`, if it can be had. */
  failureLog(url: string, log: string, signal: AbortSignal): Promise<string | undefined>;
  comment(url: string, body: string, signal: AbortSignal): Promise<void>;
  /** For this and `merge`, another strategy is taken if the repository forbids this one. `needless`: no rule is unmet. */
  enableAutoMerge(url: string, strategy: LandStrategy, signal: AbortSignal): Promise<'on' | 'needless'>;
  /** Only if it is still at `head`. */
  merge(url: string, strategy: LandStrategy, head: string, signal: AbortSignal): Promise<void>;
}

/** The site that hosts a repository's issues and pull requests. */
export interface Forge {
  /** Rejects with `gh_missing` if there is no way to reach the site. `secrets` are masked in what it says. */
  open(folder: string, environment: Environment, secrets: readonly string[]): Promise<ForgeRepository>;
  /** Reads a pull request's address. `repository` is the same for all that can be looked at together. */
  locate(url: string): { readonly repository: string; readonly number: number } | undefined;
  /** `tracked` is the remote of the base's upstream. */
  route(remotes: readonly Remote[], tracked: string): Route;
  /** Where a repository may keep the template for its pull requests. The first that exists counts. */
  readonly templates: readonly string[];
  /** The variables that hold the user's login. */
  readonly tokenVariables: readonly string[];
}
