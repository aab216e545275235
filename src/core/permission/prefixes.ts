// Which start of a command says what it does, and so can be allowed with any further arguments.
import { literalWords, simpleCommands, startsWith, type Words } from './shell';

const names = (list: string): ReadonlySet<string> => new Set(list.split(/\s+/));

/** These run the command that follows them. */
const WRAPPERS = names(`sudo doas su runuser pkexec env exec command nohup nice ionice time timeout watch xargs parallel
  setsid stdbuf chroot nsenter unshare flock strace ltrace script busybox noglob nocorrect caffeinate xvfb-run wsl`);

const SHELLS = names('sh bash zsh dash ash ksh fish csh tcsh nu pwsh powershell cmd');

/** These run a file that they are given, or code from their arguments. */
const INTERPRETERS = names('node nodejs tsx ts-node python py pypy ruby perl php lua luajit rscript julia java');

/** These run a program of the project's, or one that they fetch. */
const RUNNERS = [
  ...['npx', 'bunx', 'pnpx', 'uvx', 'pnpm exec', 'yarn exec', 'bundle exec'],
  ...['uv run', 'poetry run', 'pipenv run', 'pdm run', 'python -m', 'python3 -m'],
];

/** The word after these is a script of the project's. */
const SCRIPT_RUNNERS = ['npm run', 'npm run-script', 'pnpm run', 'yarn run', 'deno task', 'composer run'];

/** These do one kind of job, whatever their arguments. */
const SINGLE_PURPOSE = names(`ls cat head tail wc grep diff cut tr pwd echo which stat du mkdir touch sleep true mocha
  jest vitest ava eslint prettier tsc stylelint knip pytest unittest mypy pyright ruff black flake8 pylint rspec rubocop
  phpunit ctest shellcheck gofmt rustfmt`);

/** The subcommands that do one kind of job. Others, such as `git config` or `docker run`, can be made to do anything. */
const SUBCOMMANDS: ReadonlyMap<string, ReadonlySet<string>> = new Map(
  Object.entries({
    git: 'add blame branch checkout commit diff log ls-files mv restore rev-parse rm show stash status switch tag',
    npm: 'audit ci ls outdated test view',
    pnpm: 'audit build lint list outdated test typecheck',
    yarn: 'audit build lint list outdated test typecheck',
    bun: 'test',
    deno: 'check fmt lint test',
    cargo: 'bench build check clippy doc fmt test tree',
    go: 'build fmt list mod test vet',
    dotnet: 'build format restore test',
    swift: 'build test',
    mix: 'compile format test',
    pip: 'check freeze list show',
    docker: 'images logs ps',
    playwright: 'test',
    vite: 'build',
    biome: 'check format lint',
  }).map(([program, list]) => [program, names(list)]),
);

/** The word after these is a target of the project's. */
const BUILD_TOOLS = names('make just rake task gradle gradlew mvn mvnw');

/** Few enough to read in a label. */
const MOST_OFFERED = 3;
const MAX_OFFERED_LENGTH = 60;

/** `/usr/bin/Python3.12` and `python.exe` are both `python`. */
const programName = (word: string): string => word.toLowerCase().replace(/^.*[\\/]|[\d.]*(\.(exe|cmd|bat))?$/g, '');

/** A word that needs no quotes, and is no option. */
const isPlain = (word: string | undefined): word is string => /^[\w./][\w./:@-]*$/.test(word ?? '');

/** A file inside the project, named as one. */
const isScript = (word: string | undefined): word is string =>
  isPlain(word) && /\/|\.\w+$/.test(word) && !/^\/|\.\.|:/.test(word);

/** How many words of a command make a prefix that is safe to offer. None for a program that is not known. */
function prefixLength(words: Words): number | undefined {
  const [program, next] = words;
  if (!isPlain(program)) return undefined;
  const name = programName(program);
  const lengthOf = (starts: readonly string[]) => starts.find((start) => startsWith(words, start))?.split(' ').length;
  // A script such as manage.py has subcommands, of which some run anything.
  const withSubcommand = (length: number) => (/^[a-z][\w:-]*$/.test(words[length] ?? '') ? length + 1 : length);

  const runner = lengthOf(RUNNERS);
  if (runner) {
    const rest = prefixLength(words.slice(runner));
    return rest && runner + rest;
  }
  if (lengthOf(SCRIPT_RUNNERS)) {
    // Some of these run a program of that name if there is no such script.
    const script = words[2];
    return isPlain(script) && !runsAnything(script) && !SUBCOMMANDS.has(script) ? 3 : undefined;
  }
  if (SHELLS.has(name) || INTERPRETERS.has(name))
    return isScript(next) && !runsAnything(next) ? withSubcommand(2) : undefined;
  if (SUBCOMMANDS.has(name)) return SUBCOMMANDS.get(name)?.has(next ?? '') ? 2 : undefined;
  if (BUILD_TOOLS.has(name)) return isPlain(next) && !next.startsWith('exec') ? 2 : undefined;
  if (SINGLE_PURPOSE.has(name)) return 1;
  // A virtual environment or node_modules holds other people's programs, which may be of any kind.
  const isOwn = isScript(program) && program.includes('/') && !/(^|\/)(node_modules|\.?venv|vendor)\//.test(program);
  return isOwn && !runsAnything(program) ? withSubcommand(1) : undefined;
}

function runsAnything(program: string): boolean {
  const name = programName(program);
  return WRAPPERS.has(name) || SHELLS.has(name) || INTERPRETERS.has(name) || RUNNERS.includes(name);
}

/** Whether a command, with any further arguments, still does what it says. */
export const saysWhatItRuns = (words: Words): boolean => prefixLength(words) !== undefined;

/** The prefixes that would allow a command line, beside those that are `allowed` already. None if any part has none. */
export function prefixesToOffer(line: string, allowed: readonly string[]): string[] {
  const open = (simpleCommands(line) ?? []).filter((words) => !allowed.some((prefix) => startsWith(words, prefix)));
  const prefixes = [...new Set(open.map((words) => words.slice(0, prefixLength(words) ?? 0).join(' ')))];
  const fit = prefixes.length <= MOST_OFFERED && prefixes.every((each) => each && each.length <= MAX_OFFERED_LENGTH);
  return fit ? prefixes : [];
}

/** Why a text cannot be a prefix in a task's `allow`, if it cannot. */
export function faultInPrefix(text: string): string | undefined {
  if (/^\w+\(.*\)$/s.test(text)) return 'is a rule of one CLI. Write the start of the command, or use "allowTools"';
  if (/[*?]/.test(text) && !literalWords(text))
    return 'has a wildcard. Leave it out: any arguments may follow the words that you give';
  const words = literalWords(text);
  if (!words)
    return 'is not the start of one plain command. Give a program and its first words, with no chain, variable, redirection or shell builtin, and only straight quotes';
  if (words.some((word) => word.endsWith(',')))
    return 'looks like several commands. Write them as a list, such as [npm run, npx mocha]';
  const namesNothing = (word: string) =>
    WRAPPERS.has(programName(word)) || SHELLS.has(programName(word)) || /^[-\d]|=/.test(word);
  return words.every(namesNothing) ? 'would allow every command. Add what it is to run' : undefined;
}
