// Runs a query on GitHub's published schema, with the limits and the prices that GitHub's manual gives.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  buildClientSchema,
  execute,
  getArgumentValues,
  getNamedType,
  getNullableType,
  isEnumType,
  isListType,
  isNonNullType,
  isScalarType,
  OverlappingFieldsCanBeMergedRule,
  parse,
  specifiedRules,
  validate,
} from 'graphql';

const MAX_NODES = 500_000;

/** gh's own `issue view` breaks this rule, and GitHub lets it. */
const rules = specifiedRules.filter((rule) => rule !== OverlappingFieldsCanBeMergedRule);

let schema;

function loadSchema() {
  // The package exports only its index, which builds a schema of its own as it loads.
  const file = join(import.meta.dirname, '../../../node_modules/@octokit/graphql-schema/schema.json');
  const published = JSON.parse(readFileSync(file, 'utf8'));
  return buildClientSchema(published.data ?? published, { assumeValid: true });
}

/** One of GitHub's errors, which has a `type`. */
export const refusal = (type, message) => Object.assign(new Error(message), { type });

const isConnection = (type) => getNamedType(type).name.endsWith('Connection');

/** The requests and nodes that a query may need if every list is as long as it asks for. */
function sizeOf(document, variables) {
  const fragments = new Map(document.definitions.map((each) => [each.name?.value, each]));
  const size = { requests: 0, nodes: 0 };
  function walk({ selectionSet }, type, times) {
    for (const selection of selectionSet?.selections ?? []) {
      if (selection.kind !== 'Field') {
        const fragment = selection.kind === 'FragmentSpread' ? fragments.get(selection.name.value) : selection;
        walk(fragment, schema.getType(fragment.typeCondition?.name.value) ?? type, times);
        continue;
      }
      const field = type.getFields?.()[selection.name.value];
      if (!field) continue;
      let items = 1;
      if (isConnection(field.type)) {
        const { first, last } = getArgumentValues(field, selection, variables);
        const listsItems = selection.selectionSet.selections.some(({ name }) =>
          ['nodes', 'edges'].includes(name?.value),
        );
        items = first ?? last ?? (listsItems ? 0 : 1);
        if (items < 1 || items > 100) throw new Error(`${field.name} needs a "first" or a "last" from 1 to 100.`);
        size.requests += times;
        size.nodes += times * items;
      }
      walk(selection, getNamedType(field.type), times * items);
    }
  }
  const operation = document.definitions.find(({ kind }) => kind === 'OperationDefinition');
  walk(operation, schema.getRootType(operation.operation), 1);
  if (size.nodes > MAX_NODES) throw new Error(`It asks for up to ${size.nodes} nodes.`);
  return size;
}

function pageOf(all, { first, last, after }) {
  const start = last ? Math.max(0, all.length - last) : Number(after ?? 0);
  const nodes = all.slice(start, first ? start + first : undefined);
  const end = start + nodes.length;
  const pageInfo = {
    hasNextPage: end < all.length,
    hasPreviousPage: start > 0,
    endCursor: nodes.length > 0 ? String(end) : null,
  };
  return {
    ...all.extra,
    nodes,
    edges: nodes.map((node) => ({ ...node.edge, node })),
    totalCount: all.length,
    pageInfo,
  };
}

/** gh asks for much that no test cares about. */
function emptyValue(type) {
  if (isConnection(type)) return [];
  if (!isNonNullType(type)) return null;
  const inner = getNullableType(type);
  if (isListType(inner)) return [];
  if (isEnumType(inner)) return inner.getValues()[0].value;
  return isScalarType(inner) ? ({ Int: 0, Boolean: false, DateTime: new Date(0).toISOString() }[inner.name] ?? '') : {};
}

/** A field is a value or a function of its arguments. A connection is a plain list, which is paged here. */
function fieldResolver(source, args, _context, { fieldName, returnType }) {
  const given = source[fieldName];
  const value = (typeof given === 'function' ? given(args) : given) ?? emptyValue(returnType);
  return isConnection(returnType) ? pageOf(value, args) : value;
}

/** Gives `invalid` with the reasons, or the `answer` with its cost in `points`. */
export async function runQuery({ query, variables }, rootValue) {
  schema ??= loadSchema();
  let document, size;
  try {
    document = parse(query);
    const faults = validate(schema, document, rules);
    if (faults.length > 0) return { invalid: faults.map(({ message }) => message) };
    size = sizeOf(document, variables ?? {});
  } catch (error) {
    return { invalid: [error.message] };
  }
  const { data, errors } = await execute({ schema, document, rootValue, fieldResolver, variableValues: variables });
  const unmeant = errors?.filter(({ originalError }) => !originalError?.type) ?? [];
  if (unmeant.length > 0) return { invalid: unmeant.map(({ message }) => message) };
  const told = errors?.map(({ message, path, originalError }) => ({ type: originalError.type, path, message }));
  return { answer: { data, errors: told }, points: Math.max(1, Math.round(size.requests / 100)) };
}
