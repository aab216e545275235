import { isAlias, isMap, isNode, isScalar, isSeq, type Node, type Scalar, type YAMLMap } from 'yaml';
import { MAX_FILE_BYTES } from './decode';
import { quoted, type Path } from './problem';

export class NodeFault extends Error {
  constructor(
    readonly node: Node,
    readonly path: Path,
    message: string,
  ) {
    super(message);
  }
}

/**
 * Aliases are measured by what they expand to, in characters, and not counted: two thousand tasks may share one
 * anchor, while ten nested aliases may not become a billion values.
 */
const MAX_EXPANDED_SIZE = 4 * MAX_FILE_BYTES;
const SIZE_OF_A_NODE = 8;
const MAX_DEPTH = 64;

/** Fields whose unquoted text would be cut short, unnoticed, at something like "#12". */
const PROSE_FIELDS = new Set<unknown>(['prompt', 'title', 'instructions']);

/** A YAML node as plain values. A field left blank is `undefined`. Throws a `NodeFault` where YAML would misread. */
export function plainValue(root: unknown): unknown {
  const anchors = new Map<string, { value: unknown; size: number }>();
  let size = 0;

  function convert(node: unknown, path: Path): unknown {
    if (!isNode(node)) return undefined;
    if (isAlias(node)) {
      const anchored = anchors.get(node.source);
      if (!anchored) throw new NodeFault(node, path, 'A "*" refers to an earlier anchor. Put the value in quotes.');
      size += anchored.size;
      if (size > MAX_EXPANDED_SIZE) throw new NodeFault(node, path, 'The aliases expand to too much. Use "defaults".');
      return anchored.value;
    }
    if (path.length > MAX_DEPTH) throw new NodeFault(node, path.slice(0, 4), 'The values are nested too deeply.');
    if (node.tag && !node.tag.startsWith('tag:yaml.org'))
      throw new NodeFault(node, path, 'YAML drops a leading "!" as a tag. Put the value in quotes.');

    const sizeBefore = size;
    size += SIZE_OF_A_NODE;
    let value: unknown;
    if (isMap(node)) value = fields(node, path);
    else if (isSeq(node)) value = node.items.map((item, index) => convert(item, [...path, index]));
    else value = scalarValue(node, path);
    if (typeof value === 'string') size += value.length;
    if (node.anchor) anchors.set(node.anchor, { value, size: size - sizeBefore });
    return value;
  }

  function fields(map: YAMLMap, path: Path): object {
    const own = new Map<string, unknown>();
    let merged: unknown[] = [];
    for (const { key, value } of map.items) {
      if (!isScalar(key)) throw new NodeFault(map, path, 'A "{" or "[" starts a structure. Put the value in quotes.');
      const name = key.source ?? '';
      size += name.length;
      if (own.has(name)) throw new NodeFault(key, [...path, name], 'This is written twice. Remove one of them.');
      if (name !== '<<') own.set(name, convert(value, [...path, name]));
      else merged = [...merged, convert(value, path)].flat();
    }
    if (!merged.every((other) => typeof other === 'object' && other !== null))
      throw new NodeFault(map, path, 'Only a group of fields can be merged with "<<".');
    return Object.fromEntries([...merged.reverse().flatMap((other) => Object.entries(other)), ...own]);
  }

  return convert(root, []);
}

function scalarValue(node: Scalar, path: Path): unknown {
  const { value, source = '' } = node;
  const comment = node.comment ?? '';
  if (node.type !== 'PLAIN') return value;
  if (PROSE_FIELDS.has(path.at(-1)) && /^\d/.test(comment))
    throw new NodeFault(node, path, `YAML drops ${quoted(`#${comment}`)} as a comment. Put the value in quotes.`);
  if (value === null) return source === '' ? undefined : null;
  // An unquoted no-break space came from a paste, and would join a command's words into one.
  if (typeof value === 'string') return value.replaceAll('\u00a0', ' ');
  // A tool's arguments keep their types. Anywhere else 1.10 may well be a branch or a version, so it stays as written.
  const exact = typeof value === 'boolean' || (typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER);
  return exact && (path.includes('mcp') || String(value) === source) ? value : source;
}
