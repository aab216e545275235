// Each of these lists what a later version has taken away or changed. Additions are not listed.
import { isDeepStrictEqual } from 'node:util';

const isObject = (value) => typeof value === 'object' && value !== null;
const shown = (value) => String(JSON.stringify(value)).slice(0, 200);

/** Where `now` does not hold the values of `old`. Objects may have gained fields; arrays have the same items. */
export function losses(old, now, path = '') {
  const isAlike = isObject(old) && isObject(now) && Array.isArray(old) === Array.isArray(now);
  if (isAlike && (!Array.isArray(old) || old.length === now.length))
    return Object.keys(old).flatMap((name) => losses(old[name], now[name], `${path}.${name}`));
  return old === now ? [] : [`${path} was ${shown(old)}, and is ${shown(now)}`];
}

export const missing = (old, now) => old.filter((each) => !now.includes(each));

/** Every path in a JSON value with its type, such as `[].usage.input: number`. */
export function shapeOf(value, path = '') {
  const own = `${path}: ${value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value}`;
  if (!isObject(value)) return [own];
  const parts = Array.isArray(value)
    ? value.flatMap((item) => shapeOf(item, `${path}[]`))
    : Object.entries(value).flatMap(([name, field]) => shapeOf(field, `${path}.${name}`));
  return [...new Set([own, ...parts])].sort();
}

const LOWER_BOUNDS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems'];
const UPPER_BOUNDS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems'];

/** The alternatives of a schema, each with one type. */
function alternatives(schema) {
  const union = schema.anyOf ?? schema.oneOf;
  if (union) return union.flatMap(alternatives);
  return Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : [schema];
}

/** Where the JSON Schema `now` refuses what `old` took, or has another default. */
export function narrowings(old, now, path = '') {
  if (now === undefined) return [`${path} is gone`];
  const faults = alternatives(old).flatMap((each) => {
    const tries = alternatives(now).map((other) => ({
      isOtherType: other.type !== each.type,
      faults: narrowingsOfOne(each, other, path),
    }));
    if (tries.some(({ faults }) => faults.length === 0)) return [];
    return tries.sort((a, b) => a.isOtherType - b.isOtherType || a.faults.length - b.faults.length)[0].faults;
  });
  faults.push(...narrowingsOfGroup(old.definitions, now.definitions, path));
  const keepsDefault = !('default' in old) || isDeepStrictEqual(old.default, now.default);
  return keepsDefault ? faults : [...faults, `${path} has another default: ${shown(now.default)}`];
}

/** The same for schemas by name. */
export const narrowingsOfGroup = (old, now, path = '') =>
  Object.entries(old ?? {}).flatMap(([name, each]) => narrowings(each, now?.[name], `${path}.${name}`));

function narrowingsOfOne(old, now, path) {
  const valuesOf = (schema) => schema.enum ?? ('const' in schema ? [schema.const] : undefined);
  const [oldValues, values] = [valuesOf(old), valuesOf(now)];
  const takesType = [undefined, old.type, old.type === 'integer' && 'number'].includes(now.type);
  const isTighter = (name, sign) => name in now && !(sign * old[name] >= sign * now[name]);
  const faults = [
    ...(takesType ? [] : [`no longer takes the type ${old.type}`]),
    ...(values ? missing(oldValues ?? ['any value'], values) : []).map((value) => `no longer takes ${value}`),
    ...missing(now.required ?? [], old.required ?? []).map((name) => `now requires ${name}`),
    ...[
      ...LOWER_BOUNDS.filter((name) => isTighter(name, 1)),
      ...UPPER_BOUNDS.filter((name) => isTighter(name, -1)),
      ...['pattern', 'format', '$ref'].filter((name) => name in now && now[name] !== old[name]),
    ].map((name) => `has a new ${name}`),
    ...(now.additionalProperties === false && old.additionalProperties !== false ? ['takes no other fields'] : []),
  ];
  const named = ['properties', 'patternProperties'].flatMap((group) => narrowingsOfGroup(old[group], now[group], path));
  const unnamed = ['items', 'additionalProperties', 'propertyNames']
    .filter((name) => isObject(now[name]) && old[name] !== false)
    .flatMap((name) => narrowings(isObject(old[name]) ? old[name] : {}, now[name], `${path}[]`));
  return [...faults.map((fault) => `${path} ${fault}`), ...named, ...unnamed];
}

/** Where a command line that worked with the command `old` would not with `now`. */
export function brokenUses(old, now, path = 'drover') {
  if (!now) return [`${path} is gone`];
  const ofInput = (was, is, name) => {
    if (!was) return is.required ? [`${name} is new and required`] : [];
    if (!is) return [`${name} is gone`];
    return [
      ...(is.required && !was.required ? ['is now required'] : []),
      ...(was.variadic && !is.variadic ? ['takes only one value'] : []),
      ...['short', 'takesValue', 'default']
        .filter((field) => field in was && was[field] !== is[field])
        .map((field) => `has changed its ${field}`),
      ...(is.choices ? missing(was.choices ?? ['any value'], is.choices) : []).map((each) => `refuses ${each}`),
    ].map((fault) => `${name} ${fault}`);
  };
  const inputs = (group, label) =>
    Object.keys({ ...old[group], ...now[group] }).flatMap((key) =>
      ofInput(old[group][key], now[group][key], `${path} ${label}${key}`),
    );
  return [
    ...inputs('arguments', 'argument '),
    ...inputs('flags', ''),
    ...Object.entries(old.commands).flatMap(([name, each]) => brokenUses(each, now.commands[name], `${path} ${name}`)),
  ];
}
