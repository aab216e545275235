/** How a worktree stands: all its files that git does not ignore, and its commits. */
export interface MirrorState {
  readonly tree: string;
  readonly head: string;
  /** The other sides of a merge that is under way. */
  readonly merging: readonly string[];
}

export interface MirrorScan extends MirrorState {
  readonly branch?: string;
  /** The id of the last change that `applyMirror` finished here. */
  readonly applied?: string;
}

export interface MirrorChange {
  readonly id: string;
  readonly from: MirrorState;
  readonly to: MirrorState;
  /** If HEAD moves, it is first put on this branch. */
  readonly branch?: string;
}

/** What another machine needs to have a repository like this one. It holds no credentials. */
export interface RepositoryTraits {
  readonly objectFormat: string;
  readonly config: string;
  readonly ignored: string;
  /** The commits at which a shallow clone's history stops. */
  readonly shallow: string;
}

/** Git's part in keeping a worktree alike on two machines. Both sides use it. */
export interface Mirroring {
  /** Why a commit of this repository cannot be worked on elsewhere, if it cannot. */
  whyNotMirrored(commit: string): Promise<string | undefined>;
  /** `hooks` is the folder of hooks to copy, unless they are in the tree. */
  traits(): Promise<RepositoryTraits & { hooks?: string }>;
  /** Makes this folder a repository with no files, or brings its settings up to date. */
  initMirror(traits: RepositoryTraits): Promise<void>;
  /** The untracked files that were copied into this worktree. */
  copies(): Promise<string[]>;
  /** The tags in the history of a commit. */
  tagsBefore(commit: string): Promise<[ref: string, id: string][]>;
  /** Sets refs, but for a branch that is checked out. */
  mirrorRefs(refs: readonly (readonly [ref: string, id: string])[]): Promise<void>;

  /** Touches neither the files nor the index. A nested repository counts as plain files. */
  scanMirror(): Promise<MirrorScan>;
  /** Returns false, having changed nothing, if HEAD or a file that is to change is not as in `from`. */
  applyMirror(change: MirrorChange): Promise<boolean>;
  /** The tree `from`, with those of the changes from it to `offered` that `receiver` has. */
  partlyApplied(from: string, offered: string, receiver: string): Promise<string>;

  /** Those of these objects that are here. */
  present(ids: readonly string[]): Promise<string[]>;
  /** Writes to a file what `wanted` holds and `known` does not. Both may name commits and trees. */
  writePack(file: string, wanted: readonly string[], known: readonly string[]): Promise<void>;
  /** One that a task may have had a hand in is checked as it is read. */
  readPack(file: string, from: 'user' | 'task'): Promise<void>;
}
