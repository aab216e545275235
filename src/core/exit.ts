export interface Exit {
  readonly code?: number;
  readonly signal?: number;
  /** By itself; `ended` on request; at the keeper's `deadline` or `silence` limit; or `lost` with its keeper. */
  readonly cause: 'exited' | 'ended' | 'deadline' | 'silence' | 'lost';
}
