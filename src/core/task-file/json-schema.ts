import * as z from 'zod';
import { MAX_TASKS, taskFields, taskListFields } from './fields';
import { configFields } from './repo-config';

/** JSON Schemas for editors' completion and hover. What a schema cannot say, such as cycles, the validator does. */
export function jsonSchemas(): { task: object; config: object } {
  const convert = (schema: z.ZodType) => z.toJSONSchema(schema, { io: 'input', target: 'draft-7' });
  const part = (schema: z.ZodType) => ({ ...convert(schema), $schema: undefined });
  const extensions = { patternProperties: { '^(x-|\\$schema$)': {} } };
  const config = convert(configFields);
  const task = part(taskFields);
  const reference = { $ref: '#/definitions/task' };
  return {
    task: {
      $schema: config.$schema,
      title: 'Drover task file',
      anyOf: [
        { ...task, ...extensions },
        { ...part(taskListFields(z.unknown().meta(reference))), ...extensions },
        { type: 'array', items: reference, maxItems: MAX_TASKS },
      ],
      definitions: { task },
    },
    config: { title: 'Drover repository settings', ...config, ...extensions },
  };
}
