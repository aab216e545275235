import { join } from 'node:path';
import * as z from 'zod';
import { DroverError, hasCode, messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { lastLine, oneLine, parseJson, plainText, tail } from '../base/text';
import type { Trouble } from '../core/session/reading';
import type { OneShot, Trial } from '../engine/ports/agents';
import type { Output, Place } from '../engine/ports/executor';
import type { AgentAccess } from '../engine/ports/sessions';
import type { Cli, OneShotMode } from './cli';
import { amended, unshimmed } from './program';
import { withVariables } from './sandbox';
import { troubleOf } from './trouble';

/** The prompt for a model that cannot be held to a schema. */
export const askForJson = (prompt: string, schema?: object): string =>
  schema
    ? `Reply with one JSON value and nothing else. It must match this JSON Schema:\n${JSON.stringify(schema)}\n\n${prompt}`
    : prompt;

/** The JSON in a reply, which a model may have put in a code fence or between remarks. */
export const jsonIn = (reply: string): unknown =>
  parseJson(reply) ?? parseJson(reply.slice(reply.indexOf('{'), reply.lastIndexOf('}') + 1));

export const TRIAL_PROMPT = 'This only checks that you can be reached. Reply with the word OK.';
const LOGGED_OUTPUT = 8000;

interface Caller {
  readonly cli: Cli;
  readonly path: string;
  readonly place: Place;
  readonly logger: Logger;
  /** Set in a sandbox, where the CLI has a home of its own that goes with the task. */
  readonly access?: AgentAccess;
}

/** Runs the CLI in an empty folder, so that no repository's settings or hooks take part. */
async function call(
  { cli, path, place, logger, access }: Caller,
  mode: OneShotMode,
  { timeoutMs, ...request }: Trial & { prompt: string; schema?: object },
  signal: AbortSignal,
): Promise<Output> {
  const { files } = place;
  const { env } = request;
  const folder = access?.folder ? join(access.folder, 'one-shot') : await files.makeTemporaryFolder('drover-ask-');
  try {
    await files.makeFolder(folder);
    const invocation = await mode.invoke({ ...request, folder }, place);
    for (const [name, text] of Object.entries(invocation.files ?? {})) await files.write(join(folder, name), text);
    const { command, args } = await unshimmed(files, path);
    const program = { command, args: [...args, ...invocation.args], cwd: folder, stdin: invocation.stdin, timeoutMs };
    const confined = access && { access: withVariables(access, invocation.env ?? {}) };
    return await place.exec({ ...program, env: amended(env, invocation.env), ...confined }, signal);
  } finally {
    if (!access) {
      await mode.tidy?.(folder, env, place).catch((error: unknown) => {
        logger.warn(`Could not tidy up after ${cli.title}: ${messageOf(error)}`);
      });
      await files.remove(folder);
    }
  }
}

/** Asks a CLI's model one thing. */
export async function askOnce<Answer>(caller: Caller, request: OneShot<Answer>, signal: AbortSignal): Promise<Answer> {
  const { cli, logger } = caller;
  if (!cli.oneShot)
    throw new DroverError(
      'one_shot_failed',
      `${cli.title} has no one-shot mode. Name another agent in drover.adviserAgent.`,
    );
  let output: object = {};
  try {
    const { $schema, ...schema } = z.toJSONSchema(request.schema);
    const result = await call(caller, cli.oneShot, { ...request, schema }, signal);
    output = { stdout: result.stdout, stderr: result.stderr };
    const parsed = request.schema.safeParse(cli.oneShot.answer(result));
    if (parsed.success) return parsed.data;
    throw new Error(`its answer was not in the form asked for (${z.prettifyError(parsed.error)})`);
  } catch (error) {
    signal.throwIfAborted();
    const raw = Object.entries(error instanceof DroverError ? error.data : output);
    const shown = raw.map(([stream, text]) => `\n${stream}: ${tail(String(text), LOGGED_OUTPUT)}`).join('');
    logger.warn(`A one-shot call to ${cli.title} failed: ${messageOf(error)}${shown}`);
    throw new DroverError('one_shot_failed', `${cli.title} gave no usable answer: ${oneLine(messageOf(error), 300)}`);
  }
}

/** See `Agent.tryAccount`. */
export async function tryAccount(
  caller: Caller,
  mode: OneShotMode,
  request: Trial,
  signal: AbortSignal,
): Promise<Trouble | 'works'> {
  try {
    const output = await call(caller, mode, { ...request, prompt: TRIAL_PROMPT }, signal);
    mode.answer(output);
    if (output.code === 0) return 'works';
    throw new Error(lastLine(output.stderr) || `${caller.cli.title} ended with no answer.`);
  } catch (error) {
    signal.throwIfAborted();
    const text = oneLine(plainText(messageOf(error)), 500);
    return hasCode(error, 'program_timeout') ? { kind: 'api', text } : troubleOf({ text }, Date.now(), request.env.TZ);
  }
}
