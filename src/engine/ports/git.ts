import type { Environment } from '../../base/environment';
import type { Hunk } from '../../core/review/comments';
import type { RecentWork } from '../../core/review/elsewhere';
import type { FileChange } from '../../core/review/review';
import type { Output } from './executor';
import type { Mirroring } from './mirroring';

/** The top folder of a checkout, and what is checked out there. */
export interface Location {
  readonly root: string;
  readonly head: string;
  readonly branch?: string;
}

export interface Worktree {
  readonly path: string;
  readonly commit?: string;
  readonly branch?: string;
  /** Git lists it, but its folder has gone. */
  readonly missing: boolean;
}

export interface Ref {
  /** Without the prefix that was asked for. */
  readonly name: string;
  readonly commit: string;
  readonly subject: string;
  readonly atMs: number;
}

export interface Commit {
  readonly id: string;
  readonly parents: readonly string[];
}

/** A worktree's files, untracked ones too, as a tree. A nested repository's edits are a commit in it. */
export interface Scan {
  readonly tree: string;
  readonly head: string;
  /** HEAD, and the other side of a merge that is under way. */
  readonly parents: readonly string[];
  /** It holds something that HEAD does not. */
  readonly dirty: boolean;
  /** The nested repositories that have uncommitted edits, if any do. */
  readonly editedNested?: readonly string[];
}

/** A scan as a commit that no branch holds. */
export interface Snapshot extends Scan {
  readonly commit: string;
}

/** Paths that a snapshot or a commit leaves out, besides what `copy` and `setup` put in the worktree. */
export interface Exclusions {
  /** The commits and full ref names that the task builds on. What it has from them is never left out. */
  readonly bases?: readonly string[];
  /** Files marked `skip-worktree` or `assume-unchanged` count too. In a worktree of the user's, the marks are theirs. */
  readonly unmark?: boolean;
  /** Not in the result, even if they were added by force. */
  readonly untracked?: readonly string[];
  /** In the result as they are in HEAD. */
  readonly unchanged?: readonly string[];
}

/** Where files conflict, the tree holds them with markers. */
export interface Merge {
  readonly tree: string;
  readonly conflicts: readonly string[];
}

export interface Upstream {
  readonly remote: string;
  readonly branch: string;
}

export interface Remote {
  readonly name: string;
  readonly url: string;
  /** The user's settings send pushes here, whatever the upstream is. */
  readonly takesPushes: boolean;
  /** Its own part of git's settings, where a forge's tools keep their choices. */
  readonly settings: Readonly<Record<string, string>>;
}

/** A nested repository with uncommitted edits, or with a `commit` that its remote lacks. */
export interface UnpublishedWork {
  readonly path: string;
  readonly commit?: string;
}

/** The task that git is run for. */
export interface OnBehalf {
  readonly id: string;
  /** Masked in what git and its hooks print. */
  readonly secrets: readonly string[];
  /** The checkout that the folder is, or is a worktree of. If that has gone, calls reject with `repository_moved`. */
  readonly repo?: string;
  /** Set for a task in a sandbox or on an executor. No hook runs outside: `run` runs a script there, in its worktree. */
  readonly sandbox?: { readonly run?: (script: TaskScript) => Promise<Output | undefined> };
}

export interface TaskScript {
  readonly script: string;
  readonly stdin: string;
  readonly limitMs: number;
  /** A tree that it reads, and that no commit holds yet. */
  readonly tree?: string;
  /** It has nothing to do unless the task has added something, so no pod need be started for it. */
  readonly isOptional?: () => Promise<boolean>;
}

/** Where a worktree stands, and where git keeps that. */
export interface GitState {
  readonly head: string;
  readonly branch?: string;
  /** The other sides of a merge that is under way. */
  readonly merging: readonly string[];
  readonly gitDir: string;
  readonly commonDir: string;
}

/** What a sandbox's private git starts with. It holds no credentials. */
export interface SandboxSettings {
  readonly config: string;
  /** The folder of hooks to copy, unless they are in the tree. */
  readonly hooks?: string;
  readonly ignored: string;
}

interface Refs {
  /** Rejects, naming the way out, if this folder is in no repository or in one with no commit. */
  locate(): Promise<Location>;
  /** Adds this folder to the user's `safe.directory`. */
  trust(): Promise<void>;
  /** The commit that any name or expression stands for. */
  resolve(revision: string): Promise<string | undefined>;
  treeOf(commit: string): Promise<string>;
  /** Whether a commit or a tree has this file or folder. */
  holds(revision: string, path: string): Promise<boolean>;
  /** The refs under a prefix that ends in a slash, the latest changed first. */
  refs(prefix: string): Promise<Ref[]>;
  /** For Drover's private refs. */
  setRef(ref: string, commit: string): Promise<void>;
  deleteRefs(refs: readonly string[]): Promise<void>;
  isAncestor(ancestor: string, commit: string): Promise<boolean>;
  /** The latest commits that `commit` shares with any of `others`. */
  mergeBases(commit: string, others: readonly string[]): Promise<string[]>;
  /** The commits that `tip` holds and none of `without` does, each after its parents. */
  commits(tip: string, without: readonly string[]): Promise<Commit[]>;
  /** The whole messages of the same, the latest first. */
  messages(tip: string, without: readonly string[]): Promise<string[]>;
  /** Every commit that a ref has pointed at, as far as its reflog goes. */
  formerTips(ref: string): Promise<string[]>;
  /** Those of them that were made on it, and not merged in. */
  commitsMadeOn(ref: string): Promise<string[]>;
  /** What has been edited or committed since then in the other worktrees and branches, and is not in this HEAD. */
  recentWork(
    sinceMs: number,
    except: { folders: readonly string[]; branches: readonly string[] },
  ): Promise<RecentWork[]>;
  /** The subjects of the commits up to `to`, and after `from` if there is one, the latest first. */
  subjects(from: string | undefined, to: string, limit: number): Promise<string[]>;
  /** The latest commits on the first-parent line of `to`, after `from`, that touch any of `paths`. */
  commitsTouching(from: string, to: string, paths: readonly string[], limit: number): Promise<string[]>;
}

interface Worktrees {
  worktrees(): Promise<Worktree[]>;
  /** On `branch`, which `create` makes at `commit`. */
  addWorktree(path: string, at: { branch: string; commit: string; create: boolean }): Promise<void>;
  /** Brings this worktree's submodules to their recorded commits, and makes sure that LFS files are real. */
  populate(): Promise<void>;
  /** In a sparse worktree, puts on disk the files that have changed since a commit, whatever their folder. */
  checkOutChanged(since: string): Promise<void>;
  /** Deletes a worktree that git lists, whatever it holds. `halfMade` also breaks the lock of an unfinished add. */
  removeWorktree(path: string, options?: { halfMade: boolean }): Promise<void>;
  /** Whether a worktree's `.git` still leads to this repository. */
  isLinked(path: string): Promise<boolean>;
  /** Mends the links between this repository and a worktree. Returns where it put a `.git` folder that was in the way. */
  reconnectWorktree(path: string): Promise<string | undefined>;
  /** Puts this worktree's HEAD on `branch`, made or moved to where HEAD is. No file changes. */
  attachHead(branch: string): Promise<void>;
  /** Deletes the locks that a killed git left in this linked worktree or on its branch, and returns them. */
  clearStaleLocks(branch: string | undefined): Promise<string[]>;
  /** Submodules and nested repositories with changes or commits that exist nowhere else. */
  unsavedRepositories(): Promise<string[]>;
  /** The first of them with uncommitted edits, or that any of these spans points at a commit that is only here. */
  unpublishedWork(spans: readonly (readonly [from: string, to: string])[]): Promise<UnpublishedWork | undefined>;
  /** Copies the untracked files that `globs` or `.worktreeinclude` name, and generated hooks. It returns their paths. */
  copyLocalFiles(worktree: string, globs: readonly string[]): Promise<string[]>;
  /** The names in this folder that git ignores. */
  ignoredNames(): Promise<string[]>;
  /** Keeps these paths out of this worktree's scans and commits. */
  leaveOutCopies(copied: readonly string[]): Promise<void>;
  /** Those of these copies that lead back to the user's checkout, by a link or by a path in their text. */
  pointingBack(copies: readonly string[]): Promise<string[]>;
  /** Notes how this worktree's files are, once for each `key`. */
  beforeSetup(key: string, exclusions: Exclusions): Promise<void>;
  /** Keeps what has changed since then out of its scans and commits. Returns the part that git does not ignore. */
  afterSetup(exclusions: Exclusions): Promise<string[]>;
  /** The files that these patterns name, from the top. `**` does not go into what git ignores. */
  filesMatching(globs: readonly string[]): Promise<string[]>;
  /** What is on disk and not in HEAD. A folder that a rule ignores stands for all that is in it. */
  uncommitted(): Promise<{ ignored: string[]; others: string[] }>;
  /** Those of this worktree's `paths` that are over `bytes` in `commit`. A pointer to a file in LFS is small. */
  largerThan(bytes: number, commit: string, paths: readonly string[]): Promise<string[]>;
  /** The names at the top of HEAD. */
  committedNames(): Promise<string[]>;
}

interface Contents {
  /** Neither this nor `snapshot` touches the files, the index or any ref. */
  scan(exclusions?: Exclusions): Promise<Scan>;
  snapshot(label: string, exclusions?: Exclusions): Promise<Snapshot>;
  /** Changes the files from one snapshot to another. HEAD stays. */
  restoreFiles(from: string, to: string): Promise<void>;
  /** Commits all changes, with the user's hooks and signing, or refuses with `commit_refused`. Says if there were any. */
  commitAll(message: string, limitMs: number, exclusions?: Exclusions): Promise<boolean>;
  /** Runs the hooks of a commit with this message, and makes none. Rejects with `commit_refused`. */
  tryHooks(message: string, limitMs: number): Promise<void>;
  /** Signs a commit that no ref holds, with nobody to ask. Rejects with `commit_refused`. `cached` needs a passphrase later. */
  trySigning(): Promise<'off' | 'works' | 'cached'>;
  /** Like `patch` and `fileAt`, it goes into nested repositories. */
  changes(from: string, to: string): Promise<FileChange[]>;
  patch(from: string, to: string, folder?: string): Promise<string>;
  fileAt(revision: string, path: string): Promise<Buffer | undefined>;
  /** How one file differs between two revisions, in the order of its lines. */
  hunks(from: string, to: string, file: Pick<FileChange, 'path' | 'oldPath'>): Promise<Hunk[]>;
  /** By those of `paths` that have any in `revision`: what matches a POSIX pattern, or else `MARKER_PATTERN`. */
  markerLines(revision: string, paths: readonly string[], pattern?: string): Promise<Map<string, string[]>>;
}

interface Merges {
  /** Merges two commits, or two trees or commits from the given `base`, in memory. */
  merge(ours: string, theirs: string, base?: string): Promise<Merge>;
  /** A commit of Drover's own: no hooks, no signature. */
  join(tree: string, parents: readonly string[], message: string): Promise<string>;
  /** A commit of the user's, signed if they sign, and with a message that their `commit-msg` hook has passed. */
  author(tree: string, parents: readonly string[], message: string, limitMs: number): Promise<string>;
  /** Copies the commits of `to` onto `onto`, but for those of `without`. It stops before the first that conflicts. */
  replay(
    without: readonly string[],
    to: string,
    onto: string,
    limitMs: number,
  ): Promise<{ commit: string; conflicts: readonly string[] }>;
  /** Merges into this worktree. Returns the files that conflict, and leaves those for someone to resolve. */
  mergeIn(commit: string, message: string, limitMs: number): Promise<string[]>;
  unmergedFiles(): Promise<string[]>;
  /** Refuses with `checkout_dirty` or `checkout_busy` if `moveBranch` would. */
  assertMovable(branch: string, from: string, to: string): Promise<void>;
  /** Moves a branch, and the checkout that has it, keeping uncommitted edits. Returns false if it is not at `from`. */
  moveBranch(branch: string, from: string, to: string): Promise<boolean>;
  /** If a `moveBranch` in this repository was cut short, sees it to its end or puts the checkout back as it was. */
  settleMove(): Promise<void>;
}

interface Remotes {
  /** `branch` is the one whose setting for pushes counts. */
  remotes(branch?: string): Promise<Remote[]>;
  /** Where a branch is pushed: its upstream, else its own name on the only remote or on `origin`. */
  upstream(branch: string): Promise<Upstream | undefined>;
  /** The remote branch's commit now, if there is such a branch. */
  fetch(upstream: Upstream, options?: { unattended: boolean }): Promise<string | undefined>;
  /** Never forces. With `expected`, it also fails if the remote's branch has been moved back from there. */
  push(commit: string, upstream: Upstream, expected?: string): Promise<void>;
}

interface ForSandboxes {
  /** From now on nothing in this worktree is trusted, whoever asks. Returns the folders that git in the sandbox reads. */
  markSandboxed(): Promise<string[]>;
  settingsForSandbox(): Promise<SandboxSettings>;
  state(): Promise<GitState>;
  /** Moves this worktree's branch and index, if HEAD is still at `from`. No file changes. */
  setState(from: string, to: Pick<GitState, 'head' | 'merging'>): Promise<void>;
  /** The branches and tags, each with its commit. */
  sharedRefs(): Promise<[name: string, id: string][]>;
  /** Checks a pack from a sandbox and stores its objects. Returns why not, unless `commits` are then there and whole. */
  takeCommits(pack: Buffer, commits: readonly string[]): Promise<string | undefined>;
  /** Whether some git is running in this folder. */
  isInUse(): Promise<boolean | undefined>;
  /** Those of `paths` that the user's git settings name as a hook or a script. */
  runByGit(paths: readonly string[]): Promise<string[]>;
}

/** Git in one folder. Every failure is a `DroverError` with git's own words. */
export type Checkout = Refs & Worktrees & Contents & Merges & Remotes & ForSandboxes & Mirroring;

export interface Git {
  /** An empty environment stands for this process's own. */
  at(folder: string, environment: Environment, signal?: AbortSignal, task?: OnBehalf): Checkout;
  version(environment: Environment): Promise<string>;
  /** From now on an abort only stops the waiting: a git that is changing files goes on, and the next engine waits for it. */
  letGo(): void;
}
