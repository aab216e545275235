import * as z from 'zod';
import { DroverError } from '../base/errors';

/** Compiling a schema takes longer than the few checks that a start needs. */
export const JITLESS = { jitless: true };

/** Stands in for a long text whose file cannot be trusted, so that the rest of its task can still be used. */
export const LOST_TEXT = '[Drover has lost this text: its file is missing or damaged.]';

type Frozen<Value> = Value extends object ? { readonly [Key in keyof Value]: Frozen<Value[Key]> } : Value;

/**
 * The type of something that is kept on disk. Its schema only checks: the content is used as it was read, so defaults
 * and transforms have no effect. A new field has to be optional, and a renamed one goes in store/migrations.ts.
 */
export type Stored<Schema extends z.ZodType> = Frozen<z.output<Schema>>;

/** What is wrong with content that was read from disk, if anything. It names a field, and never quotes a value. */
export function faultIn(schema: z.ZodType, content: unknown): string | undefined {
  const fits: boolean = z.validate(schema, content, JITLESS);
  if (fits) return undefined;
  // JSON writes NaN and Infinity as null, so null passes wherever a number does.
  const withoutNulls: unknown = JSON.parse(JSON.stringify(content ?? null), (_name, part: unknown) => part ?? 0);
  const path = schema.safeParse(withoutNulls, JITLESS).error?.issues[0]?.path;
  return path && `${path.length > 0 ? `its field "${path.join('.')}"` : 'its content'} is missing or not valid`;
}

/** For content without which the work at hand cannot go on. `what` names it in the error. */
export function readStored<Value>(schema: z.ZodType<Value>, content: unknown, what: string): Value {
  const fault = faultIn(schema, content);
  if (fault) throw new DroverError('internal', `Cannot read ${what} as it is stored: ${fault}.`);
  return content as Value;
}
