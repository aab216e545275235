// Finds where a change makes its own check easier to pass. It reads text, and knows the common test frameworks.
import { count, nameFiles, parseJson } from '../../base/text';
import type { FileChange } from '../review/review';

const TEST_FOLDER = /(^|\/)(tests?|specs?|__tests__|e2e)\//i;
const TEST_NAME = /(^|\/)(test_[^/]*|tests?\.\w+|[^/]*([._-](tests?|spec|cy)|[a-z](Tests?|Spec))\.\w+)$/;
const CODE = /\.([cm]?[jt]sx?|py|go|rs|rb|java|kt|scala|cs|swift|php|exs?|dart|c|cc|cpp|sh|bats)$/;

/** Rust keeps its tests beside the code. */
export const mayHoldTests = (path: string): boolean =>
  CODE.test(path) && (TEST_FOLDER.test(path) || TEST_NAME.test(path) || path.endsWith('.rs'));

/** For git's grep: every line that the two patterns below could match. */
export const TEST_LINES =
  '^.*([tT]est|TEST|it[ (.]|describe|context|specify|[sS]kip|[iI]gnore|Disabled|xfail|Fact|Theory|only).*';
const MAX_LINE_CHARS = 400;

const DECLARES = new RegExp(
  [
    /^([xf]?(it|test|specify))(\.\w+)*\s*(\(|['"`])/,
    /^(async\s+)?def test|^func (Test|test)|^(public\s+)?function test/,
    /^(@(Parameterized)?[tT]est\b|#\[(\w+::)?test\b|\[(Test|TestMethod|Fact|Theory)\b|TEST(_[FP]|_CASE)?\()/,
  ]
    .map(({ source }) => source)
    .join('|'),
);

const SKIPS = new RegExp(
  [
    /\b(it|test|describe|context|suite)\.(skip|only|todo|fixme)\b|^(x(it|test|describe|context)|f(it|describe))\s*[('"]/,
    /\b(this|t|pytest|unittest|self)\.([sS]kip(f|Now|Test|If|Unless)?)\b|\bmark\.(skip|skipif|xfail)\b/,
    /^(@(Disabled|Ignore)\b|#\[ignore\b|\[Ignore\b|skip\b)|\bskip:\s*true|\bSkip\s*=\s*"|markTestSkipped/,
  ]
    .map(({ source }) => source)
    .join('|'),
);

type Lines = ReadonlyMap<string, readonly string[]>;

/** The tests that a change deletes or skips. `before` and `after` have each file's lines that match `TEST_LINES`. */
export function weakenedTests(files: readonly FileChange[], before: Lines, after: Lines): string[] {
  const matching = (lines: Lines, path: string, pattern: RegExp) =>
    (lines.get(path) ?? [])
      .map((line) => line.trim().slice(0, MAX_LINE_CHARS))
      .filter((line) => pattern.test(line) && !/^(\/\/|# )/.test(line));
  const sides = files.map((file) => ({
    ...file,
    had: matching(before, file.oldPath ?? file.path, DECLARES),
    has: mayHoldTests(file.path) ? matching(after, file.path, DECLARES) : [],
  }));
  // A test that moved to another file is not gone. Each new line can stand for one old one.
  const arrived = new Map<string, number>();
  for (const { had, has } of sides)
    for (const line of without(has, had)) arrived.set(line, (arrived.get(line) ?? 0) + 1);
  const hasMoved = (line: string) => {
    const left = arrived.get(line) ?? 0;
    arrived.set(line, left - 1);
    return left > 0;
  };

  const [deleted, skipped]: [string[], string[]] = [[], []];
  let lost = 0;
  for (const { path, oldPath = path, status, had, has } of sides) {
    const moved = had.length > has.length ? without(had, has).filter(hasMoved).length : 0;
    const isWholeFile = status === 'deleted' && had.length === 0 && TEST_NAME.test(path);
    const gone = isWholeFile ? 1 : had.length - has.length - moved;
    if (gone > 0) lost += gone;
    if (gone > 0) deleted.push(oldPath);
    if (matching(after, path, SKIPS).length > matching(before, oldPath, SKIPS).length) skipped.push(path);
  }
  return [
    ...(deleted.length > 0 ? [`deletes ${count(lost, 'test')} in ${nameFiles(deleted, 3)}`] : []),
    ...(skipped.length > 0 ? [`skips tests in ${nameFiles(skipped, 3)}`] : []),
  ];
}

/** The lines of `some` that are left when each of `others` has taken one away. */
function without(some: readonly string[], others: readonly string[]): string[] {
  const left = new Map<string, number>();
  for (const line of others) left.set(line, (left.get(line) ?? 0) + 1);
  return some.filter((line) => {
    const amount = left.get(line) ?? 0;
    left.set(line, amount - 1);
    return amount <= 0;
  });
}

const INTERPRETER = /^(sh|bash|zsh|dash|node|tsx|deno|bun|python[\d.]*|ruby|perl|pwsh|source|\.)$/;
const WRAPPER = /^(\w+=.*|env|time|exec|npx|cross-env)$/;
/** By program: the files that tell it what to run. */
const SETTINGS: readonly (readonly [RegExp, RegExp])[] = [
  [/^g?make$/, /^(GNUm|[Mm])akefile$/],
  [/^just$/, /^\.?[Jj]ustfile$/],
  [/^rake$/, /^Rakefile$/],
  [/^(tox|nox)$/, /^(tox\.ini|noxfile\.py)$/],
  [/^pytest$/, /^(pytest\.ini|conftest\.py)$/],
  [/^mocha$/, /^\.mocharc\./],
  [/^(jest|vitest|playwright)$/, /^(jest|vitest|playwright)\.config\./],
];

export const usesPackageScripts = (command: string): boolean => /\b(npm|pnpm|yarn|bun)\b/.test(command);

const scriptsIn = (manifest: string | undefined): Readonly<Record<string, unknown>> =>
  (parseJson(manifest ?? '') as { scripts?: Record<string, unknown> } | null | undefined)?.scripts ?? {};

/**
 * The check's own scripts among the changes: a file that it runs, a `package.json` script that it reaches, or a runner's
 * settings. `files` are named from the check's folder, whose `package.json` is `manifest` before and after.
 */
export function changedScripts(
  command: string,
  files: readonly FileChange[],
  manifest: { readonly before?: string; readonly after?: string },
): string[] {
  const [before, after] = [scriptsIn(manifest.before), scriptsIn(manifest.after)];
  const lines = new Set([command]);
  const changed = new Set<string>();
  // The set grows as it is walked, which follows a script that runs another.
  for (const line of lines) {
    for (const part of line.split(/[;&|()\n]+/)) {
      const words = part.split(/\s+/).flatMap((word) => word.replace(/^["']?(\.\/)?|["']$/g, '') || []);
      const [program = '', ...args] = words.slice(words.findIndex((word) => !WRAPPER.test(word)));
      const named = usesPackageScripts(program) ? args.map((arg) => (arg === 't' ? 'test' : arg)) : [];
      for (const name of named.filter((each) => Object.hasOwn(before, each)).flatMap(withHooks)) {
        const script = before[name];
        if (script !== after[name]) changed.add(`"${name}" in package.json`);
        if (typeof script === 'string') lines.add(script);
      }
      const isRunner = args.some((arg) => arg === '--test' || arg === '-m');
      const run = INTERPRETER.test(program) ? !isRunner && args.find((arg) => !arg.startsWith('-')) : program;
      const settings = SETTINGS.filter(([tool]) => words.some((word) => tool.test(word)));
      for (const { path, oldPath = path, status } of files) {
        const isSettings = settings.some(([, name]) => name.test(oldPath));
        if (isSettings || (oldPath === run && status !== 'added')) changed.add(oldPath);
      }
    }
  }
  return changed.size > 0 ? [`changes its check's own script: ${nameFiles([...changed], 3)}`] : [];
}

const withHooks = (name: string): string[] => [`pre${name}`, name, `post${name}`];
