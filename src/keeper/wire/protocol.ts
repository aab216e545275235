import * as z from 'zod/mini';
import type { Exit } from '../../core/session/exit';
import type { Frame } from '../../core/session/session';
import type { JournalEntry, Screen } from '../../core/session/terminal';

/**
 * A keeper outlives an update, so a client meets keepers of other versions. New fields and methods need no new
 * number: each side ignores or refuses what it does not know. A keeper outside this range is retired.
 */
export const PROTOCOL = 1;
const OLDEST_PROTOCOL = 1;
export const understands = (protocol: number): boolean => protocol >= OLDEST_PROTOCOL && protocol <= PROTOCOL;

const cells = z.int().check(z.gte(2), z.lte(1000));
const size = z.object({ cols: cells, rows: cells });
const seq = z.int().check(z.gte(0));
const texts = z.record(z.string(), z.string());
const limits = z.object({ deadlineAtMs: z.optional(z.number()), silenceMs: z.optional(z.number()) });

const launch = z.object({
  folder: z.string(),
  command: z.string(),
  args: z.readonly(z.array(z.string())),
  cwd: z.string(),
  env: texts,
  files: texts,
  secrets: z.readonly(z.array(z.string())),
  size,
  limits,
  maxLogBytes: z.number().check(z.positive()),
  /** Where to listen for clients. */
  address: z.string(),
});
export type Launch = z.infer<typeof launch>;

export const callSchema = z.discriminatedUnion('method', [
  z.object({ method: z.literal('start'), launch }),
  z.object({ method: z.literal('hello'), token: z.string() }),
  z.object({ method: z.literal('follow'), cursor: seq }),
  z.object({ method: z.literal('view') }),
  z.object({ method: z.literal('screen') }),
  z.object({ method: z.literal('write'), id: z.string().check(z.maxLength(1000)), data: z.string() }),
  z.object({ method: z.literal('reply'), hook: seq, body: z.optional(z.unknown()) }),
  z.object({ method: z.literal('limit'), limits }),
  z.object({ method: z.literal('acknowledge'), cursor: seq }),
  z.object({ method: z.literal('type'), data: z.string() }),
  z.object({ method: z.literal('resize'), size }),
  z.object({ method: z.literal('end') }),
]);
export type Call = z.infer<typeof callSchema>;

interface Results {
  write: boolean;
  reply: boolean;
  screen: Screen;
  end: Exit;
}
export type ResultOf<Method> = Method extends keyof Results ? Results[Method] : undefined;

export const requestSchema = z.object({ ref: seq, call: z.unknown() });

const made = <Type>() => z.custom<Type>((value) => typeof value === 'object' && value !== null);

export const messageSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('result'), ref: seq, result: z.optional(z.unknown()) }),
  z.object({ type: z.literal('refusal'), ref: seq, message: z.string() }),
  z.object({ type: z.literal('entry'), entry: made<JournalEntry>() }),
  z.object({ type: z.literal('screen'), screen: made<Screen>() }),
  z.object({ type: z.literal('frame'), frame: made<Frame>() }),
]);
/** What a keeper sends. */
export type Message = z.infer<typeof messageSchema>;
export type Push = Exclude<Message, { ref: number }>;
