import * as z from 'zod';
import { DroverError } from '../base/errors';

/** Compiling a schema takes longer than the few checks that a start needs. */
export const JITLESS = { jitless: true };

/** Checks something that was read from disk. `what` names it in the error. */
export function readStored<Value>(schema: z.ZodType<Value>, content: unknown, what: string): Value {
  const parsed = schema.safeParse(content, JITLESS);
  if (parsed.success) return parsed.data;
  throw new DroverError('internal', `Cannot read ${what} as it is stored: ${z.prettifyError(parsed.error)}`);
}
