export interface Exit {
  readonly code?: number;
  readonly signal?: number;
  /** By itself; `ended` on request; at the keeper's `deadline` or `silence` limit; or `lost` with its keeper. */
  readonly cause: 'exited' | 'ended' | 'deadline' | 'silence' | 'lost';
}
/** The shell's way of saying that it could not find the command, or not run it. */
export const couldNotRun = ({ cause, code = 0 }: Exit): boolean =>
  cause === 'exited' && [126, 127, 9009].includes(code);
