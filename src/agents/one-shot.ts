import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import type { Environment } from '../base/environment';
import { DroverError, messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { oneLine, tail } from '../base/text';
import type { OneShot } from '../engine/ports/agents';
import { runProgram } from '../processes/run-program';
import type { Cli, Invocation } from './cli';
import { unshimmed } from './shim';

const LOGGED_OUTPUT = 8000;

export const amended = (env: Environment, changes: Invocation['env']): Environment =>
  Object.fromEntries(
    Object.entries({ ...env, ...changes }).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );

/** Asks a CLI's model one thing, in an empty folder, so that no repository's settings or hooks take part. */
export async function askOnce<Answer>(
  { cli, path, logger }: { cli: Cli; path: string; logger: Logger },
  { prompt, schema, model, env, timeoutMs }: OneShot<Answer>,
  signal: AbortSignal,
): Promise<Answer> {
  if (!cli.oneShot)
    throw new DroverError(
      'one_shot_failed',
      `${cli.title} has no one-shot mode. Name another agent in drover.adviserAgent.`,
    );
  const folder = await mkdtemp(join(tmpdir(), 'drover-ask-'));
  let output: object = {};
  try {
    const { $schema, ...jsonSchema } = z.toJSONSchema(schema);
    const call = cli.oneShot.invoke({ prompt, schema: jsonSchema, model, folder, env });
    for (const [name, content] of Object.entries(call.files ?? {})) await writeFile(join(folder, name), content);
    const { command, args } = await unshimmed(path);
    const run = { command, args: [...args, ...call.args], cwd: folder, stdin: call.stdin, timeoutMs };
    const result = await runProgram({ ...run, env: amended(env, call.env) }, signal);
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
    await cli.oneShot.tidy?.(folder, env).catch((error: unknown) => {
      logger.warn(`Could not tidy up after ${cli.title}: ${messageOf(error)}`);
    });
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
