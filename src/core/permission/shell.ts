// Reads a command line into the programs that it starts. Whatever is not plainly understood is given up on.
import { parse, type Command, type Statement, type Word } from 'unbash';

/** A program and its arguments. A word that the shell would expand, such as a glob, is `undefined`. */
export type Words = readonly (string | undefined)[];

/** Nobody reads a longer command before allowing its like, and the limit bounds the work of parsing. */
const MAX_LENGTH = 10_000;

/** Invisible characters, and what PowerShell takes for a quote or a space where bash does not. */
const AMBIGUOUS = /(?![ \t\n])[\p{C}\p{Z}\u2018-\u201e]|\\['"\n]/u;

/** Quoted text in which nothing is expanded. */
const QUOTED = /'[^']*'|"(?:[^"$`\\!]|\\[^"$`\\!])*"/g;
const LITERAL = /^(?!=)[\p{L}\p{M}\p{N}_@%+=:,./-]*$/u;
const FILE_PATTERN = /^[\p{L}\p{M}\p{N}_@%+=:,./*?~^[\]-]*$/u;

/** These touch no file. `&>` is not among them, since a POSIX shell reads it as the end of a command. */
const HARMLESS_REDIRECTION = /^([12]?>&[12]|([12]?>>?|<) *\/dev\/null)$/;

/** These run text as code, or change what a later command's name means. */
const SHELL_BUILTINS = new Set(
  `. alias autoload bind builtin compgen complete declare emulate enable eval export fc float getopts hash integer let
  local mapfile print read readarray readonly repeat set setopt shopt source trap typeset unalias unset wait zmodload`.split(
    /\s+/,
  ),
);

/** With `-v` these take a variable's name, in which bash runs a substitution even if it was quoted. */
const takesVariable = ([program = '', ...args]: Words): boolean =>
  ['printf', 'test'].includes(program) && args.some((arg) => arg === undefined || arg.startsWith('-v'));

/**
 * Every simple command of a line, if it is nothing but simple commands joined by `;`, `&&`, `||` and `|`. Nothing if it
 * has a substitution, a variable, an assignment, a redirection to a file, a background job or any other syntax.
 */
export function simpleCommands(line: string): Words[] | undefined {
  if (line.length > MAX_LENGTH || AMBIGUOUS.test(line)) return undefined;
  const script = parse(line);
  const nodes = script.commands.flatMap(commandsIn);
  if (script.errors?.length || nodes.length === 0 || !nodes.every((node) => node !== undefined)) return undefined;
  if (!hasOnlyOperatorsAround(nodes, line)) return undefined;
  const commands = nodes.map((node) => wordsOf(node, line));
  return commands.every((words) => words !== undefined) ? commands : undefined;
}

function commandsIn(node: Statement | Statement['command']): (Command | undefined)[] {
  if (node.type === 'Statement') return commandsIn(node.command);
  if (node.type === 'AndOr' || node.type === 'Pipeline') return node.commands.flatMap(commandsIn);
  return [node.type === 'Command' ? node : undefined];
}

/** Whatever else the line holds shows here: `&`, `!`, `time`, a comment, or text that the parser passed over. */
function hasOnlyOperatorsAround(commands: readonly Command[], line: string): boolean {
  const pieces = commands.flatMap(({ name, suffix }) => (name ? [name, ...suffix] : suffix));
  const gaps = [...pieces, { pos: line.length }].map(({ pos }, index) => line.slice(pieces[index - 1]?.end ?? 0, pos));
  return gaps.every((gap) => /^(&&|\|\||[;|])?$/.test(gap.trim()));
}

function wordsOf({ name, prefix, args, redirects }: Command, line: string): Words | undefined {
  if (!name || prefix.length > 0) return undefined;
  if (!redirects.every(({ pos, end }) => HARMLESS_REDIRECTION.test(line.slice(pos, end)))) return undefined;
  const written = [name, ...args];
  if (!written.every((word): word is Word => word.type === 'Word' && FILE_PATTERN.test(unquotedPart(word))))
    return undefined;
  const words = written.map((word) => (LITERAL.test(unquotedPart(word)) ? word.value : undefined));
  const [program] = words;
  return !program || SHELL_BUILTINS.has(program) || takesVariable(words) ? undefined : words;
}

const unquotedPart = ({ text }: Word): string => text.replace(QUOTED, '');

/** The words of one command that is written out in full, with nothing to expand or redirect. */
export function literalWords(text: string): readonly string[] | undefined {
  const [words, ...others] = simpleCommands(text) ?? [];
  if (others.length > 0 || /[<>;]/.test(text.replace(QUOTED, ''))) return undefined;
  return words?.every((word) => word !== undefined) ? words : undefined;
}

export function startsWith(words: Words, prefix: string): boolean {
  return literalWords(prefix)?.every((word, index) => word === words[index]) ?? false;
}

/** Whether every command in the line starts, word for word, with one of the prefixes. */
export function allowedBy(prefixes: readonly string[], line: string): boolean {
  if (prefixes.length === 0) return false;
  return simpleCommands(line)?.every((words) => prefixes.some((prefix) => startsWith(words, prefix))) ?? false;
}
