export type ErrorCode = Lowercase<string>;

/** A refusal or fault that a user can act on. The message says what happened, to what, and what to do. */
export class DroverError extends Error {
  override readonly name = 'DroverError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** Plain JSON that lets a client offer the way out. It crosses the socket with the error. */
    readonly data: Readonly<Record<string, unknown>> = {},
  ) {
    super(message);
  }
}

export const hasCode = (error: unknown, code: string): boolean =>
  error instanceof Error && 'code' in error && error.code === code;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
