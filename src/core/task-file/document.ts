import {
  Composer,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  type CST,
  type Document,
  type Node,
  type YAMLError,
} from 'yaml';
import { MAX_FILE_BYTES, TOO_LARGE } from './decode';
import { NodeFault, plainValue } from './plain-value';
import { fieldName, type Path, type Problem } from './problem';

export type Source = { readonly value: unknown } | { readonly text: string; readonly name: string };

/** A source as plain values, which still knows where each was written. */
export interface Parsed {
  readonly value: unknown;
  /** Faults that leave no value to read. */
  readonly faults: readonly Problem[];
  readonly problem: (path: Path, message: string) => Problem;
}

/** Well past any limit. Parsing all of a 5 MB list, only to refuse it, would hold the editor up for ten seconds. */
const HOPELESS_ITEMS = 5000;
/** The document, its top level, the tasks, a task and its steps. A tool's arguments lie deeper, and may be long. */
const LIMITED_DEPTH = 5;
const TOO_MANY = 'This is too long: the most is 2,000 tasks, and 200 steps a task. Split the file.';

const QUOTE_IT = 'Put the value in quotes, or on lines of its own below a "|".';

const syntaxAdvice: Partial<Record<YAMLError['code'], string>> = {
  BLOCK_AS_IMPLICIT_KEY: `A ": " inside a value starts a new field, or the indentation is off. ${QUOTE_IT}`,
  BAD_SCALAR_START: `YAML does not let a value start with this character. ${QUOTE_IT}`,
  BAD_DQ_ESCAPE: 'A backslash inside double quotes starts an escape. Double it, or use single quotes.',
  TAB_AS_INDENT: 'This line is indented with a tab. YAML needs spaces.',
  RESOURCE_EXHAUSTION: 'The values are nested too deeply.',
  UNEXPECTED_TOKEN: `YAML cannot read this. Check the indentation, quotes and brackets. ${QUOTE_IT}`,
};

export function parseSource(source: Source): Parsed {
  if ('text' in source) return parseText(source.text, source.name);
  return { value: source.value, faults: [], problem: (path, message) => ({ field: fieldName(path), message }) };
}

function parseText(written: string, file: string): Parsed {
  const lines = new LineCounter();
  const at = (offset: number, path: Path, message: string): Problem => {
    const { line, col } = lines.linePos(offset);
    return { file, line: Math.max(line, 1), column: Math.max(col, 1), field: fieldName(path), message };
  };
  const refuse = (fault: Problem): Parsed => ({ value: undefined, faults: [fault], problem: () => fault });
  if (written.length > MAX_FILE_BYTES || new TextEncoder().encode(written).length > MAX_FILE_BYTES)
    return refuse(at(0, [], TOO_LARGE));
  if (written.includes('\0')) return refuse(at(0, [], 'This is not a text file. Save it as UTF-8.'));

  const { tokens, overlong } = tokenise(tidy(written), lines);
  if (overlong) return refuse(at(overlong.offset, [], TOO_MANY));
  // The library's own test for repeated keys takes quadratic time.
  const documents = [...new Composer({ uniqueKeys: false }).compose(tokens)];
  // One slip sets off many errors, of which only the first points at it.
  const [error] = documents.flatMap(({ errors }) => errors).sort((a, b) => a.pos[0] - b.pos[0]);
  if (error) return refuse(at(error.pos[0], [], syntaxAdvice[error.code] ?? `${error.message}.`));

  const [document, second] = documents.filter(({ contents }) => !isScalar(contents) || contents.value !== null);
  if (second) return refuse(at(second.range[0], [], 'A "---" starts a second document. List tasks under "tasks".'));
  const problem = (path: Path, message: string) => at(document ? offsetOf(document, path) : 0, path, message);
  try {
    return { value: plainValue(document?.contents), faults: [], problem };
  } catch (fault) {
    if (!(fault instanceof NodeFault)) throw fault;
    return refuse(at(fault.node.range?.[0] ?? 0, fault.path, fault.message));
  }
}

function tokenise(text: string, lines: LineCounter): { tokens: CST.Token[]; overlong?: CST.Token } {
  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    const open = parser.stack.length <= LIMITED_DEPTH ? parser.stack.at(-1) : undefined;
    if (open && 'items' in open && open.items.length > HOPELESS_ITEMS) return { tokens, overlong: open };
  }
  return { tokens: [...tokens, ...parser.end()] };
}

/** Undoes what editors, and pasting from a web page or a chat, do to a file. No line moves. */
function tidy(written: string): string {
  const text = written
    .replace(/^\ufeff+/, '')
    .replace(/\r\n|\r\r\n|\r/g, '\n')
    .replace(/(?<=^|\n)[ \u00a0]*(?:-[ \u00a0]+)?(?:\w+:\u00a0)?/g, (start) => start.replaceAll('\u00a0', ' '));
  const unfenced = /^\s*```/.test(text) ? text.replace(/(?<=^|\n)```\w* *(?=\n|$)/g, '') : text;
  const isJson = /^\s*(\/\/|[{[])/.test(unfenced);
  return isJson ? unfenced.replace(/(?<=^|\n)[ \t]*\/\/[^\n]*/g, '') : unfenced;
}

/** Where a path's last key or item is written, or else the nearest thing above it. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let place: Node | null | undefined = document.contents;
  for (const key of path) {
    if (isAlias(node)) node = node.resolve(document);
    if (isSeq(node) && typeof key === 'number') {
      node = node.items[key];
      if (isNode(node)) place = node;
    } else if (isMap(node)) {
      const pair = node.items.find((item) => isScalar(item.key) && String(item.key.value) === key);
      if (isNode(pair?.key)) place = pair.key;
      node = pair?.value;
    }
  }
  return place?.range?.[0] ?? 0;
}
