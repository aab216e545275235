export interface DiffSize {
  readonly files: number;
  readonly added: number;
  readonly removed: number;
}

export interface CheckResult {
  readonly outcome: 'passed' | 'failed';
  /** The fingerprint of the trees that it tested. */
  readonly tree: string;
  readonly session: string;
  /** The end of its output. */
  readonly output: string;
  readonly atMs: number;
}

/** Files in which a task would conflict with another task, or with its base when `task` is absent. */
export interface Conflict {
  readonly task?: string;
  readonly title: string;
  readonly files: readonly string[];
}

/** What is known of a task's work. */
export interface Review {
  /** The fingerprint of its trees at the latest checkpoint. */
  readonly tree?: string;
  readonly diff?: DiffSize;
  readonly check?: CheckResult;
  readonly conflicts?: readonly Conflict[];
  /** A task that it follows has changed since it started. */
  readonly stale?: boolean;
  readonly landed?: boolean;
}

/** How the check stands for the tree as it is now. An unchanged tree never shows as checked. */
export function checkStanding({ check, tree, diff }: Review): 'passed' | 'failed' | 'stale' | undefined {
  if (!check) return undefined;
  if (check.tree !== tree) return 'stale';
  return check.outcome === 'passed' && !diff?.files ? undefined : check.outcome;
}
