import { ResponseError } from 'vscode-jsonrpc/node';
import * as z from 'zod';
import { version } from '../../package.json';
import { DroverError, messageOf, type ErrorCode } from '../base/errors';
import { dispatcherSchema } from '../core/scheduling/dispatchers';

export const VERSION: string = version;

/** Goes up only when an older peer would misunderstand a newer one. A new method or field does not count. */
export const PROTOCOL = 1;

/** Messages that are not Api methods. A method's name never has a slash. */
export const HELLO = 'drover/hello';
export const OPEN_STREAM = 'drover/open';
export const CLOSE_STREAM = 'drover/close';
/** A notification with an event or with changes. */
export const ITEM = 'drover/item';
/** A request, so that the next frame waits for the viewer. */
export const FRAME = 'drover/frame';

/** A notification to a client that serves the queue: the user wants it to end. */
export const STOP_SERVING = 'drover/stop';

/** The first message, whose first two fields every version must keep. */
export const helloSchema = z.object({
  protocol: z.int(),
  version: z.string(),
  dispatch: z.boolean().default(false),
  dispatcher: dispatcherSchema.default({ kind: 'other' }),
});

export interface Welcome {
  readonly lastSeq: number;
}

export const streamId = z.object({ id: z.int() });

export const streamSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('events'), afterSeq: z.int().min(0) }),
  z.object({ kind: z.literal('changes'), reset: z.boolean() }),
  z.object({ kind: z.literal('view'), session: z.string().regex(/^[\w-]{1,100}$/) }),
]);
export type StreamRequest = z.output<typeof streamSchema>;

export interface Item {
  readonly id: number;
  readonly value: unknown;
}

/** JSON-RPC leaves this range of codes to the application. */
const DROVER_ERROR = 1;

interface WireError {
  readonly code: ErrorCode;
  readonly data: DroverError['data'];
}

export const callCancelled = (name: string) => new DroverError('cancelled', `The call to ${name} was cancelled.`);

export function toWire(error: unknown): ResponseError<WireError> {
  const { code, message, data } =
    error instanceof DroverError ? error : new DroverError('internal', `Drover hit a fault: ${messageOf(error)}`);
  return new ResponseError(DROVER_ERROR, message, { code, data });
}

/** The engine's refusal, or nothing if the call failed on the way. */
export function fromWire(error: unknown): DroverError | undefined {
  if (!(error instanceof ResponseError) || error.code !== DROVER_ERROR) return undefined;
  const { code, data } = error.data as WireError;
  return new DroverError(code, error.message, data);
}
