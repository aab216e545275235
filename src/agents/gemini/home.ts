import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import stripJsonComments from 'strip-json-comments';
import { z } from 'zod';
import type { Environment } from '../../core/environment';
import { parseJson } from '../json-lines';

export const geminiHome = (env: Environment): string =>
  join(env.GEMINI_CLI_HOME ?? env.HOME ?? env.USERPROFILE ?? homedir(), '.gemini');

/** One of Gemini CLI's own files, or nothing if it is missing or not as expected. */
export async function readJson<Value>(path: string, schema: z.ZodType<Value>): Promise<Value | undefined> {
  const text = await readFile(path, 'utf8').catch(() => '');
  return schema.safeParse(parseJson(stripJsonComments(text))).data;
}

/** The name under which Gemini CLI keeps what belongs to a folder. It has one once it has run there. */
export async function projectName(home: string, folder: string): Promise<string | undefined> {
  const registry = await readJson(
    join(home, 'projects.json'),
    z.object({ projects: z.record(z.string(), z.string()) }),
  );
  return registry?.projects[process.platform === 'win32' ? folder.toLowerCase() : folder];
}
