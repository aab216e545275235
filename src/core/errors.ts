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

/** Whether an error has one of these codes: Drover's own, or the system's. */
export const hasCode = (error: unknown, ...codes: readonly string[]): boolean =>
  error instanceof Error && 'code' in error && codes.some((code) => error.code === code);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** What `pending` gives, or nothing if its file does not exist. */
export async function unlessMissing<Value>(pending: Promise<Value>): Promise<Value | undefined> {
  try {
    return await pending;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    throw error;
  }
}
