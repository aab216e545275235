// What a project's own files say of how to install it and test it.
import * as z from 'zod';
import { parseJson } from '../../base/text';

/** The top of a checkout. */
export interface Project {
  /** The names in its latest commit. Nothing else will be in a worktree. */
  readonly committed: readonly string[];
  /** The names on disk that git ignores. */
  readonly ignored: readonly string[];
  /** By name: those of `filesToRead` that are committed. */
  readonly texts: Readonly<Record<string, string>>;
  readonly onWindows: boolean;
}

export interface Toolchain {
  readonly setup?: string;
  /** Set if all that `setup` makes is in the worktree, and depends on these files alone. */
  readonly inputs?: readonly string[];
  readonly check?: string;
  /** The commands with which an agent builds and tests. */
  readonly allow: readonly string[];
}

const REQUIREMENTS = /^((dev|tests?)[-_])?requirements([-_](dev|tests?))?\.txt$/;
const MAKEFILES = ['GNUmakefile', 'makefile', 'Makefile'];
const PYTHON_FILES = ['pyproject.toml', 'setup.py', 'setup.cfg', 'tox.ini', 'Pipfile'];

export const filesToRead = (committed: readonly string[]): string[] =>
  committed.filter((name) => ['package.json', ...MAKEFILES, ...PYTHON_FILES].includes(name) || REQUIREMENTS.test(name));

/** Scripts and targets that only look at the code or build it. One that deploys or publishes is never proposed. */
const EVERYDAY = /^(tests?|check|lint|build|compile|format|fmt|types|type-?check)([:_-][\w:-]+)?$/;
const REACHES_OUT = /deploy|publish|release|upload|push|prod/;
const isEveryday = (name: string): boolean => EVERYDAY.test(name) && !REACHES_OUT.test(name);

/** `loose` is for a project with no committed lockfile, and writes none. */
const NODE_MANAGERS = [
  { name: 'pnpm', lockfiles: ['pnpm-lock.yaml'], exact: 'install --frozen-lockfile', loose: 'install --no-lockfile' },
  { name: 'yarn', lockfiles: ['yarn.lock'], exact: 'install --frozen-lockfile', loose: 'install' },
  { name: 'bun', lockfiles: ['bun.lock', 'bun.lockb'], exact: 'install --frozen-lockfile', loose: 'install --no-save' },
];
const NPM = {
  name: 'npm',
  lockfiles: ['package-lock.json', 'npm-shrinkwrap.json'],
  exact: 'ci',
  loose: 'install --no-package-lock',
};
/** What `npm init` writes. */
const PLACEHOLDER_TEST = 'no test specified';

const table = z.record(z.string(), z.unknown()).catch({});
const manifestSchema = z.object({
  packageManager: z.string().catch(''),
  workspaces: z.unknown().optional(),
  ...{ scripts: table, dependencies: table, devDependencies: table },
});

const RUN_BY_INSTALL = ['preinstall', 'install', 'postinstall', 'prepublish', 'preprepare', 'prepare', 'postprepare'];

/**
 * Gives nothing if the install can read the project's own code, as its scripts and local packages do. pnpm writes the
 * worktree's path into its launchers, and Yarn 2 keeps packages outside it.
 */
function nodeInputs(manager: string, manifest: z.output<typeof manifestSchema>, committed: readonly string[]) {
  const has = (...names: string[]) => names.some((name) => committed.includes(name));
  const scripts = RUN_BY_INSTALL.flatMap((name) => manifest.scripts[name] ?? []);
  const versions = Object.values({ ...manifest.dependencies, ...manifest.devDependencies });
  if (manager === 'pnpm' || has('.yarnrc.yml', 'binding.gyp') || manifest.workspaces) return undefined;
  if (
    scripts.some((script) => script !== 'husky') ||
    versions.some((version) => /^(file:|link:|\.)/.test(String(version)))
  )
    return undefined;
  const lockfiles = [...NODE_MANAGERS, NPM].flatMap((each) => (each.name === manager ? each.lockfiles : []));
  return ['package.json', ...lockfiles, 'patches'].filter((name) => has(name));
}

function node({ committed, texts }: Project): Toolchain | undefined {
  const locked = [...NODE_MANAGERS, NPM].find(({ lockfiles }) => lockfiles.some((name) => committed.includes(name)));
  if (!locked && !committed.includes('package.json')) return undefined;
  const manifest = manifestSchema.safeParse(parseJson(texts['package.json'] ?? '')).data ?? manifestSchema.parse({});
  const { name, exact, loose } =
    locked ?? NODE_MANAGERS.find((each) => manifest.packageManager.startsWith(`${each.name}@`)) ?? NPM;
  const needsPackages =
    manifest.workspaces ?? Object.keys({ ...manifest.dependencies, ...manifest.devDependencies })[0];
  const { test } = manifest.scripts;
  const hasTests = typeof test === 'string' && !test.includes(PLACEHOLDER_TEST);
  const check = hasTests ? `${name} ${name === 'bun' ? 'run test' : 'test'}` : undefined;
  const scripts = Object.keys(manifest.scripts).filter(
    (script) => isEveryday(script) && (hasTests || script !== 'test'),
  );
  return {
    setup: locked ? `${name} ${exact}` : needsPackages ? `${name} ${loose}` : undefined,
    inputs: nodeInputs(name, manifest, committed),
    check,
    allow: [...(check ? [check] : []), ...scripts.map((script) => `${name} run ${script}`)],
  };
}

const runs = (setup: string, check: string, ...others: string[]): Toolchain => ({
  setup,
  check,
  allow: [check.replace(' ./...', ''), ...others],
});

const BY_LOCKFILE: Readonly<Record<string, Toolchain>> = {
  'uv.lock': runs('uv sync --frozen', 'uv run pytest'),
  'poetry.lock': runs('poetry install', 'poetry run pytest'),
  'Pipfile.lock': runs('pipenv sync --dev', 'pipenv run pytest'),
  'Cargo.lock': runs('cargo fetch --locked', 'cargo test', 'cargo build', 'cargo check', 'cargo clippy', 'cargo fmt'),
  'go.sum': runs('go mod download', 'go test ./...', 'go build', 'go vet'),
  'Gemfile.lock': runs('bundle install', 'bundle exec rake test'),
  'composer.lock': runs('composer install', 'vendor/bin/phpunit'),
};

const BY_MANIFEST: Readonly<Record<string, Toolchain | undefined>> = {
  'Cargo.toml': { allow: [], ...BY_LOCKFILE['Cargo.lock'], setup: 'cargo fetch' },
  'go.mod': BY_LOCKFILE['go.sum'],
  Gemfile: BY_LOCKFILE['Gemfile.lock'],
  'composer.json': BY_LOCKFILE['composer.lock'],
};

const firstOf =
  (known: typeof BY_MANIFEST) =>
  ({ committed }: Project): Toolchain | undefined =>
    Object.entries(known).find(([name]) => committed.includes(name))?.[1];

/** Each worktree gets an environment of its own, since a shared one would import another folder's code. */
function python({ committed, texts, onWindows }: Project): Toolchain | undefined {
  const lists = committed.filter((name) => REQUIREMENTS.test(name));
  const pyproject = texts['pyproject.toml'] ?? '';
  const isPackage = committed.includes('setup.py') || /^\[(project|build-system|tool\.poetry)\]/m.test(pyproject);
  const usesPytest =
    ['pytest.ini', 'conftest.py'].some((name) => committed.includes(name)) ||
    [...PYTHON_FILES, ...lists].some((name) => texts[name]?.includes('pytest'));
  if (!isPackage && lists.length === 0 && !(pyproject && usesPytest)) return undefined;

  const extras = /^\[project\.optional-dependencies\]\s*\n([^]*?)(?=^\[|(?![^]))/m.exec(pyproject)?.[1] ?? '';
  const extra = ['test', 'tests', 'testing', 'dev'].find((name) => new RegExp(`^${name} *=`, 'm').test(extras));
  const tests = ['tests', 'test'].find((name) => committed.includes(name));
  const hasTests = usesPytest || tests !== undefined || committed.some((name) => /^test_.*\.py$/.test(name));
  const wanted = [
    ...lists.map((name) => `-r ${name}`),
    ...(isPackage ? [extra ? `-e ".[${extra}]"` : '-e .'] : []),
    // It also runs tests that were written for unittest.
    ...(hasTests ? ['pytest'] : []),
  ];
  const [system, own] = onWindows ? ['py', '.venv\\Scripts\\python'] : ['python3', '.venv/bin/python'];
  const check = hasTests ? `${own} -m pytest` : undefined;
  return {
    setup: `${system} -m venv .venv && ${own} -m pip install ${wanted.join(' ')}`,
    check,
    allow: check ? [check] : [],
  };
}

/** Both fetch what they need as they build, so there is no setup. */
function java({ committed, onWindows }: Project): Toolchain | undefined {
  const program = (plain: string, wrapper: string) =>
    !committed.includes(wrapper) ? plain : onWindows ? wrapper : `./${wrapper}`;
  if (committed.includes('pom.xml')) {
    const mvn = program('mvn', 'mvnw');
    return { check: `${mvn} test --batch-mode`, allow: ['test', 'compile', 'verify'].map((goal) => `${mvn} ${goal}`) };
  }
  if (!committed.some((name) => /^(build|settings)\.gradle(\.kts)?$/.test(name))) return undefined;
  const gradle = program('gradle', 'gradlew');
  // A daemon would be ended with the check's other processes, and could be another task's.
  return { check: `${gradle} test --no-daemon`, allow: ['test', 'build', 'check'].map((task) => `${gradle} ${task}`) };
}

function make({ texts }: Project): Toolchain | undefined {
  const text = MAKEFILES.map((name) => texts[name]).find(Boolean) ?? '';
  const rules = [...text.matchAll(/^([\w][\w .-]*?) *::?(?![:=])/gm)];
  const targets = [...new Set(rules.flatMap(([, names = '']) => names.split(' ')))].filter(isEveryday);
  const test = ['test', 'tests', 'check'].find((name) => targets.includes(name));
  return targets.length === 0
    ? undefined
    : { check: test && `make ${test}`, allow: targets.map((name) => `make ${name}`) };
}

/** A project may use several, as a Python service with a front end does. */
export function toolchainsOf(project: Project): Toolchain[] {
  const main = firstOf(BY_LOCKFILE)(project) ?? python(project) ?? firstOf(BY_MANIFEST)(project) ?? java(project);
  return [node(project), main, make(project)].filter((each) => each !== undefined);
}

const LOCKFILES = [...[...NODE_MANAGERS, NPM].flatMap(({ lockfiles }) => lockfiles), ...Object.keys(BY_LOCKFILE)];

/** Whether a change to this file calls for setup to run again. */
export function namesPackages(path: string): boolean {
  const name = path.slice(path.lastIndexOf('/') + 1);
  return [...LOCKFILES, 'package.json', 'pyproject.toml'].includes(name) || REQUIREMENTS.test(name);
}
