import { join } from 'node:path';
import * as z from 'zod';
import { parseJson } from '../../base/text';
import type { OneShotMode } from '../cli';
import { askForJson, jsonIn } from '../json-answer';
import { overrides, userConfig } from './config';

const SCHEMA_FILE = 'schema.json';
/** Codex has no switch for all tools. With these off, what is left can do nothing in a read-only sandbox. */
const TOOL_FEATURES = [
  'shell_tool',
  'unified_exec',
  'view_image',
  'multi_agent',
  'sleep_tool',
  'goals',
  'apps',
  'plugins',
  'hooks',
];

const eventSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('item.completed'),
    item: z.object({ type: z.literal('agent_message'), text: z.string() }),
  }),
  z.object({ type: z.literal('turn.failed'), error: z.object({ message: z.string() }) }),
]);

const objectSchema = z.object({
  properties: z.record(z.string(), z.unknown()),
  required: z.array(z.string()).default([]),
  additionalProperties: z.unknown().optional(),
});

/** The API enforces a schema only if every object is closed and every property required. It refuses any other. */
function isStrict(schema: unknown): boolean {
  if (typeof schema !== 'object' || schema === null) return true;
  if ('oneOf' in schema || 'propertyNames' in schema) return false;
  const object = objectSchema.safeParse(schema).data;
  if (!object) return Object.values(schema).every(isStrict);
  const properties = Object.entries(object.properties);
  return (
    object.additionalProperties === false &&
    properties.every(([name, inner]) => object.required.includes(name) && isStrict(inner))
  );
}

export const oneShot: OneShotMode = {
  invoke({ prompt, schema, model, folder, env }) {
    const servers = Object.keys(userConfig(env).mcp_servers ?? {});
    const enforced = 'properties' in schema && isStrict(schema);
    return {
      args: [
        ...['exec', '--json', '--ephemeral', '--skip-git-repo-check', '--sandbox', 'read-only'],
        ...(model ? [`--model=${model}`] : []),
        ...(enforced ? ['--output-schema', join(folder, SCHEMA_FILE)] : []),
        ...overrides({
          ...Object.fromEntries(TOOL_FEATURES.map((name) => [`features.${name}`, false])),
          'agents.enabled': false,
          approval_policy: 'never',
          web_search: 'disabled',
          mcp_servers: Object.fromEntries(servers.map((name) => [name, { enabled: false }])),
        }),
        '-',
      ],
      files: { [SCHEMA_FILE]: JSON.stringify(schema) },
      stdin: enforced ? prompt : askForJson(prompt, schema),
    };
  },

  answer({ stdout }) {
    const last = stdout
      .split('\n')
      .map((line) => eventSchema.safeParse(parseJson(line)).data)
      .findLast((event) => event !== undefined);
    if (last?.type === 'turn.failed') throw new Error(last.error.message);
    return last && jsonIn(last.item.text);
  },
};
