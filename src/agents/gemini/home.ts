import { readFile, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import stripJsonComments from 'strip-json-comments';
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { parseJson } from '../../base/text';
import { homeOf } from '../program';

const registrySchema = z.object({ projects: z.record(z.string(), z.string()) });

export const geminiHome = (env: Environment): string => join(env.GEMINI_CLI_HOME ?? homeOf(env), '.gemini');

/** One of Gemini CLI's own files, or nothing if it is missing or not as expected. */
export async function readJson<Value>(path: string, schema: z.ZodType<Value>): Promise<Value | undefined> {
  const text = await readFile(path, 'utf8').catch(() => '');
  return schema.safeParse(parseJson(stripJsonComments(text))).data;
}

/** The name under which Gemini CLI keeps what belongs to a folder. It has one once it has run there. */
export async function projectName(home: string, folder: string): Promise<string | undefined> {
  const path = await realpath(folder).catch(() => folder);
  const registry = await readJson(join(home, 'projects.json'), registrySchema);
  const name = registry?.projects[process.platform === 'win32' ? path.toLowerCase() : path];
  return name && /^[\w-]+$/.test(name) ? name : undefined;
}
