// The package registries that a project and its user name. They are read from the user's checkout, never from a
// worktree, where the task could add its own.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../base/environment';
import { hostEntry } from '../../base/hosts';

interface Ecosystem {
  /** A project uses it if it has one of these. */
  readonly manifests: readonly string[];
  readonly publicHosts: readonly string[];
  /** Files that name other registries, from the top of a project or of a home. */
  readonly settings: readonly string[];
  readonly variables?: RegExp;
}

const ECOSYSTEMS: readonly Ecosystem[] = [
  {
    manifests: ['package.json'],
    publicHosts: ['registry.npmjs.org', 'registry.yarnpkg.com', 'repo.yarnpkg.com'],
    settings: ['.npmrc', '.yarnrc', '.yarnrc.yml'],
    variables: /^(npm_config_registry|yarn_registry|yarn_npm_registry_server|corepack_npm_registry)$/i,
  },
  {
    manifests: ['pyproject.toml', 'requirements.txt', 'setup.py', 'Pipfile'],
    publicHosts: ['pypi.org', 'files.pythonhosted.org'],
    settings: ['.config/pip/pip.conf', '.pip/pip.conf', '.config/uv/uv.toml', 'uv.toml', 'requirements.txt'],
    variables: /^((PIP|UV)_(EXTRA_)?INDEX_URL|UV_DEFAULT_INDEX)$/,
  },
  { manifests: ['Cargo.toml'], publicHosts: ['index.crates.io', 'static.crates.io'], settings: ['.cargo/config.toml'] },
  { manifests: ['go.mod'], publicHosts: ['proxy.golang.org', 'sum.golang.org'], settings: [], variables: /^GOPROXY$/ },
  { manifests: ['Gemfile'], publicHosts: ['rubygems.org', 'index.rubygems.org'], settings: [] },
  { manifests: ['composer.json'], publicHosts: ['repo.packagist.org'], settings: [] },
];

/** A line that names a registry, or that such a line needs: a section's heading, or cargo's choice of one. */
const REGISTRY_LINE =
  /^(\[[\w.-]+\]\s*$|("?@[\w.-]+:)?(registry|npmRegistryServer|(--)?(extra-)?index(-url)?|replace-with)\b[\s=:"])/;

const withoutPasswords = (text: string): string => text.replace(/(?<=:\/\/)[^/\s]*@/g, '');

const registryLines = async (path: string): Promise<string> =>
  withoutPasswords(await readFile(path, 'utf8').catch(() => ''))
    .split(/\r?\n/)
    .map((line) => line.trim())
    .filter((line) => REGISTRY_LINE.test(line))
    .join('\n');

export interface Registries {
  readonly hosts: readonly string[];
  /** The user's own settings that name them, with no passwords or tokens: files by their place in a home, and variables. */
  readonly files: Readonly<Record<string, string>>;
  readonly env: Environment;
}

export async function registriesOf(checkouts: readonly string[], home: string, env: Environment): Promise<Registries> {
  const names = ECOSYSTEMS.flatMap(({ settings }) => settings);
  const [projects, users] = await Promise.all([
    Promise.all(checkouts.flatMap((checkout) => names.map((name) => registryLines(join(checkout, name))))),
    Promise.all(names.map(async (name) => [name, await registryLines(join(home, name))] as const)),
  ]);
  const variables = Object.entries(env)
    .filter(([name]) => ECOSYSTEMS.some(({ variables }) => variables?.test(name)))
    .map(([name, value]) => [name, withoutPasswords(value)] as const);
  const texts = [...projects, ...[...users, ...variables].map(([, text]) => text)];
  const named = (texts.join('\n').match(/https?:\/\/[^\s"',|]+/g) ?? []).flatMap((url) => hostEntry(url) ?? []);
  const used = ECOSYSTEMS.filter(({ manifests }) =>
    checkouts.some((checkout) => manifests.some((name) => existsSync(join(checkout, name)))),
  );
  return {
    hosts: [...named, ...used.flatMap(({ publicHosts }) => publicHosts)],
    files: Object.fromEntries(users.filter(([, text]) => text).map(([name, text]) => [name, `${text}\n`])),
    env: Object.fromEntries(variables),
  };
}
