import type { SetupCacheUse } from '../../core/report/diagnosis';

/** What a setup command made in one worktree. Paths are from the top of that. */
export interface SetupOutput {
  readonly paths: readonly string[];
  /** Those of them that an earlier command had made, and this one changed. */
  readonly replaces: readonly string[];
}

/** Either the output is kept, or there is a clause that says why it cannot be used again. */
export type CachedSetup = SetupOutput | { readonly refusal: string };

/** Keeps what setup commands have made. What goes in or comes out is a copy, so no two worktrees share a file. */
export interface SetupCache {
  /** A digest of this system, these files' contents, and which build of each program is installed. */
  digest(worktree: string, files: readonly string[], programs: readonly string[]): Promise<string>;
  /** By path: a value that changes when a file's contents do, or when anything in a folder is written. */
  stamps(worktree: string, paths: readonly string[]): Promise<Map<string, string>>;
  find(key: string): Promise<CachedSetup | undefined>;
  /** Gives what is now stored, which is a refusal if the output is too large or names its own worktree. */
  keep(key: string, worktree: string, output: CachedSetup, signal: AbortSignal): Promise<CachedSetup>;
  /** Nothing reaches the worktree until all has been copied. Rejects if something else is in its place. */
  restore(key: string, worktree: string, output: SetupOutput, signal: AbortSignal): Promise<void>;
  use(): Promise<SetupCacheUse>;
}
