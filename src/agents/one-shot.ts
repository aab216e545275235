import { join } from 'node:path';
import * as z from 'zod';
import { DroverError, messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { oneLine, parseJson, tail } from '../base/text';
import type { OneShot } from '../engine/ports/agents';
import type { Place } from '../engine/ports/executor';
import type { Cli } from './cli';
import { amended, unshimmed } from './program';

/** The prompt for a model that cannot be held to a schema. */
export const askForJson = (prompt: string, schema: object): string =>
  `Reply with one JSON value and nothing else. It must match this JSON Schema:\n${JSON.stringify(schema)}\n\n${prompt}`;

/** The JSON in a reply, which a model may have put in a code fence or between remarks. */
export const jsonIn = (reply: string): unknown =>
  parseJson(reply) ?? parseJson(reply.slice(reply.indexOf('{'), reply.lastIndexOf('}') + 1));

const LOGGED_OUTPUT = 8000;

/** Asks a CLI's model one thing, in an empty folder, so that no repository's settings or hooks take part. */
export async function askOnce<Answer>(
  { cli, path, place, logger }: { cli: Cli; path: string; place: Place; logger: Logger },
  { prompt, schema, model, env, timeoutMs }: OneShot<Answer>,
  signal: AbortSignal,
): Promise<Answer> {
  if (!cli.oneShot)
    throw new DroverError(
      'one_shot_failed',
      `${cli.title} has no one-shot mode. Name another agent in drover.adviserAgent.`,
    );
  const { files } = place;
  const folder = await files.makeTemporaryFolder('drover-ask-');
  let output: object = {};
  try {
    const { $schema, ...jsonSchema } = z.toJSONSchema(schema);
    const call = await cli.oneShot.invoke({ prompt, schema: jsonSchema, model, folder, env }, place);
    for (const [name, content] of Object.entries(call.files ?? {})) await files.write(join(folder, name), content);
    const { command, args } = await unshimmed(files, path);
    const run = { command, args: [...args, ...call.args], cwd: folder, stdin: call.stdin, timeoutMs };
    const result = await place.exec({ ...run, env: amended(env, call.env) }, signal);
    output = { stdout: result.stdout, stderr: result.stderr };
    const parsed = schema.safeParse(cli.oneShot.answer(result));
    if (parsed.success) return parsed.data;
    throw new Error(`its answer was not in the form asked for (${z.prettifyError(parsed.error)})`);
  } catch (error) {
    signal.throwIfAborted();
    const raw = Object.entries(error instanceof DroverError ? error.data : output);
    const shown = raw.map(([stream, text]) => `\n${stream}: ${tail(String(text), LOGGED_OUTPUT)}`).join('');
    logger.warn(`A one-shot call to ${cli.title} failed: ${messageOf(error)}${shown}`);
    throw new DroverError('one_shot_failed', `${cli.title} gave no usable answer: ${oneLine(messageOf(error), 300)}`);
  } finally {
    await cli.oneShot.tidy?.(folder, env, place).catch((error: unknown) => {
      logger.warn(`Could not tidy up after ${cli.title}: ${messageOf(error)}`);
    });
    await files.remove(folder);
  }
}
