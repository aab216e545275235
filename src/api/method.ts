import * as z from 'zod';

/** One call of the Api: the schema of its single argument, and the type of its result. */
export interface Method<Params extends z.ZodObject = z.ZodObject, Result = unknown> {
  readonly params: Params;
  /** Never set. It carries the type. */
  readonly result?: Result;
}

const method = <Params extends z.ZodObject>(params: Params) => ({
  returns: <Result = undefined>(): Method<Params, Result> => ({ params }),
});

/** A call that can be repeated freely. */
export const query = <Shape extends z.ZodRawShape>(shape: Shape) => method(z.strictObject(shape));

/** A call that takes effect once for each `key`. A connection makes up the key if the caller gives none. */
export const change = <Shape extends z.ZodRawShape>(shape: Shape) =>
  method(z.strictObject({ ...shape, key: z.string().min(1).max(200).optional() }));

/** A task's id, or enough of its start to be unique. */
export const task = z.string().min(1).max(200);

export const absolutePath = z.string().regex(/^(\/|[a-z]:[\\/]|\\\\)/i, 'must be an absolute path');

/** A connection fills in a field named `environment` with its own, if the caller gives none. */
export const environment = z.record(z.string(), z.string()).default({});

type ResultOf<Of extends Method> = Of extends Method<z.ZodObject, infer Result> ? Result : never;

/** Methods as a client calls them. Aborting the signal cancels a long call. */
export type Calls<Methods extends Record<string, Method>> = {
  readonly [Name in keyof Methods]: (
    ...args: Record<string, never> extends z.input<Methods[Name]['params']>
      ? [params?: z.input<Methods[Name]['params']>, signal?: AbortSignal]
      : [params: z.input<Methods[Name]['params']>, signal?: AbortSignal]
  ) => Promise<ResultOf<Methods[Name]>>;
};

/** Methods as the engine implements them, on validated arguments. */
export type Handlers<Methods extends Record<string, Method>> = {
  readonly [Name in keyof Methods]: (
    params: z.output<Methods[Name]['params']>,
    signal: AbortSignal,
  ) => Promise<ResultOf<Methods[Name]>> | ResultOf<Methods[Name]>;
};
