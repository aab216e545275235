import type { FailureReason, Status } from '../../core/task/task';

/**
 * Thrown to end a run that cannot go on yet. The task takes this status, and when the cause is gone it is run again
 * from the top, where its stored progress leads back to the same place. Let it pass through every `catch`.
 */
export class Suspension extends Error {
  constructor(readonly status: Extract<Status, { state: 'waiting' | 'queued' }>) {
    super(`The task is ${status.state}.`);
  }
}

/** Thrown to fail the attempt. Any other error fails it too, with the reason `error`. */
export class Failure extends Error {
  constructor(
    readonly reason: FailureReason,
    detail: string,
  ) {
    super(detail);
  }
}
