import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { homeOf } from '../program';

type Value = string | number | boolean | readonly Value[] | { readonly [key: string]: Value };

const configSchema = z.object({
  developer_instructions: z.string().optional(),
  mcp_servers: z.record(z.string(), z.unknown()).optional(),
});

export const codexHome = (env: Environment): string => env.CODEX_HOME ?? join(homeOf(env), '.codex');

/** The user's own settings that a flag of ours has to take into account. */
export function userConfig(env: Environment): z.output<typeof configSchema> {
  try {
    return configSchema.parse(parse(readFileSync(join(codexHome(env), 'config.toml'), 'utf8')));
  } catch {
    // Having none is usual, and Codex explains a broken one better than we could.
    return {};
  }
}

/** Arguments that change settings for one run. */
export const overrides = (settings: Readonly<Record<string, Value>>): string[] =>
  Object.entries(settings).flatMap(([key, value]) => ['-c', `${key}=${inlineToml(value)}`]);

function inlineToml(value: Value): string {
  // A JSON string is a TOML string, but for DEL and halves of surrogate pairs.
  if (typeof value === 'string') return JSON.stringify(value.replace(/[\x7f\p{Surrogate}]/gu, ''));
  if (typeof value !== 'object') return String(value);
  if (Array.isArray(value)) return `[${value.map(inlineToml).join(',')}]`;
  const pairs = Object.entries(value).map(([key, inner]) => `${inlineToml(key)}=${inlineToml(inner)}`);
  return `{${pairs.join(',')}}`;
}
