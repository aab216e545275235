/** As much of JSON Schema as completion needs. */
export interface Schema {
  readonly description?: string;
  readonly type?: string;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema | boolean;
  readonly items?: Schema;
  readonly anyOf?: readonly Schema[];
  readonly allOf?: readonly Schema[];
  readonly enum?: readonly unknown[];
  readonly examples?: readonly unknown[];
  readonly $ref?: string;
  readonly definitions?: Readonly<Record<string, Schema>>;
}

/** A line of block YAML: its indent with any list dashes, its key, and what follows the colon. */
const LINE = /^(\s*(?:-\s+)*)(?:([\w$-]+):(?:\s+(.*)|$))?/;

/**
 * The keys that the last line is nested under, going by indentation, since a file that is being typed seldom parses.
 * Nothing if the line is part of a text.
 */
export function keysAbove(lines: readonly string[]): string[] | undefined {
  const keys: string[] = [];
  let indent = LINE.exec(lines.at(-1) ?? '')?.[1]?.length ?? 0;
  for (const line of lines.slice(0, -1).reverse()) {
    const [, lead = '', key, value = ''] = LINE.exec(line) ?? [];
    if (/^\s*(#|$)/.test(line) || lead.length >= indent) continue;
    indent = lead.length;
    if (key === undefined || !/^(&\S+)?\s*(#.*)?$/.test(value)) return undefined;
    keys.unshift(key);
  }
  return keys;
}

/** Every form that a value can take. A list stands for its items, as it does in the keys. */
function formsOf(root: Schema, schema: Schema): Schema[] {
  const target = root.definitions?.[schema.$ref?.split('/').at(-1) ?? ''];
  const inner = [target, schema.items, ...(schema.anyOf ?? []), ...(schema.allOf ?? [])];
  return [schema, ...inner.flatMap((each) => (each ? formsOf(root, each) : []))];
}

const formsAt = (root: Schema, keys: readonly string[]): Schema[] =>
  keys.reduce(
    (forms, key) =>
      forms.flatMap(({ properties, additionalProperties }) => {
        const inner = properties && Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
        return typeof inner === 'object' ? formsOf(root, inner) : [];
      }),
    formsOf(root, root),
  );

/** The fields that can stand under these keys, with what each means. */
export function fieldsAt(root: Schema, keys: readonly string[]): Map<string, string | undefined> {
  const fields = formsAt(root, keys).flatMap(({ properties = {} }) => Object.entries(properties));
  return new Map(
    fields.map(([name, schema]) => [name, formsOf(root, schema).find(({ description }) => description)?.description]),
  );
}

export function valuesAt(root: Schema, keys: readonly string[]): string[] {
  const values = formsAt(root, keys).flatMap((form) => [
    ...(form.enum ?? []),
    ...(form.examples ?? []),
    ...(form.type === 'boolean' ? [true, false] : []),
  ]);
  return [...new Set(values.filter((value) => typeof value !== 'object').map(String))];
}
