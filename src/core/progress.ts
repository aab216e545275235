export interface StepResult {
  readonly index: number;
  readonly kind: 'prompt' | 'run' | 'mcp';
  readonly name: string;
  readonly outcome: 'completed' | 'failed' | 'skipped';
  readonly output: string;
  readonly durationMs: number;
  readonly exitCode?: number;
  /** The session that holds its log. */
  readonly session?: string;
}

/** Where an attempt stands. An engine needs nothing else to carry it on. */
export interface Progress {
  readonly results: readonly StepResult[];
}
