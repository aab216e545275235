import { parseJson } from '../base/text';

/** The prompt for a model that cannot be held to a schema. */
export const askForJson = (prompt: string, schema: object): string =>
  `Reply with one JSON value and nothing else. It must match this JSON Schema:\n${JSON.stringify(schema)}\n\n${prompt}`;

/** The JSON in a reply, which a model may have put in a code fence or between remarks. */
export const jsonIn = (reply: string): unknown =>
  parseJson(reply) ?? parseJson(reply.slice(reply.indexOf('{'), reply.lastIndexOf('}') + 1));
