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
  /** The part of such a file that names registries, if that is not a matter of lines. */
  readonly extract?: (text: string) => string;
}

const MAVEN_CENTRAL = ['repo.maven.apache.org', 'repo1.maven.org'];
const GRADLE_SCRIPTS = ['build', 'settings'].flatMap((name) => [`${name}.gradle`, `${name}.gradle.kts`]);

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
  {
    manifests: ['pom.xml'],
    publicHosts: MAVEN_CENTRAL,
    settings: ['pom.xml', '.m2/settings.xml'],
    extract: mavenSettings,
  },
  {
    manifests: GRADLE_SCRIPTS,
    publicHosts: [
      ...MAVEN_CENTRAL,
      ...['plugins', 'plugins-artifacts', 'services'].map((name) => `${name}.gradle.org`),
    ],
    settings: GRADLE_SCRIPTS,
    extract: gradleRepositories,
  },
];

const elements = (xml: string, names: string): string[] => xml.match(new RegExp(`<(${names})>[^]*?</\\1>`, 'g')) ?? [];

/** Maven's mirrors and repositories, as settings. Logins, proxies and properties, which may hold secrets, are left out. */
function mavenSettings(text: string): string {
  const xml = text.replace(/<!--[^]*?-->/g, '');
  const repositories = 'repositories|pluginRepositories';
  const profiles = elements(xml, 'profile').flatMap((profile) => {
    const named = elements(profile, repositories);
    const rest = named.reduce((left, each) => left.replace(each, ''), profile);
    return named.length > 0 ? `<profile>${[...elements(rest, 'id|activation'), ...named].join('')}</profile>` : [];
  });
  const top = elements(xml.replace(/<profiles>[^]*<\/profiles>/, ''), `mirrors|${repositories}`);
  if (top.length + profiles.length === 0) return '';
  const parts = [...top, `<profiles>${profiles.join('')}</profiles>`, ...elements(xml, 'activeProfiles')];
  return `<settings>${parts.join('')}</settings>`;
}

/** Finds `maven("URL")`, and a `url` in a `maven { }` block. */
function gradleRepositories(text: string): string {
  const found = text.matchAll(/\bmaven\s*(?:\(|\{[^}]*?\b(?:url|setUrl)\b)[^"'\n]*["']([^"']+)/g);
  return [...found].map(([, url]) => url).join('\n');
}

/** A line that names a registry, or that such a line needs: a section's heading, or cargo's choice of one. */
const REGISTRY_LINE =
  /^(\[[\w.-]+\]\s*$|("?@[\w.-]+:)?(registry|npmRegistryServer|(--)?(extra-)?index(-url)?|replace-with)\b[\s=:"])/;

/** A switch, such as npm's `ignore-scripts=true`, changes what an install does and can hold no secret. */
const SWITCH_LINE = /^[a-z][a-z-]*\s*=\s*(true|false)$/;

const withoutPasswords = (text: string): string => text.replace(/(?<=:\/\/)[^/\s]*@/g, '');

const registryLines = (text: string): string =>
  text
    .split(/\r?\n/)
    .map((line) => line.trim())
    .filter((line) => REGISTRY_LINE.test(line) || SWITCH_LINE.test(line))
    .join('\n');

/** Each settings file by its name, with only its registries and switches. */
const settingsIn = (folder: string) =>
  Promise.all(
    ECOSYSTEMS.flatMap(({ settings, extract = registryLines }) =>
      settings.map(async (name) => {
        const text = await readFile(join(folder, name), 'utf8').catch(() => '');
        return [name, extract(withoutPasswords(text))] as const;
      }),
    ),
  );

export interface Registries {
  readonly hosts: readonly string[];
  /** The user's own settings that name them, with no passwords or tokens: files by their place in a home, and variables. */
  readonly files: Readonly<Record<string, string>>;
  readonly env: Environment;
}

export async function registriesOf(checkouts: readonly string[], home: string, env: Environment): Promise<Registries> {
  const [projects, users] = await Promise.all([Promise.all(checkouts.map(settingsIn)), settingsIn(home)]);
  const variables = Object.entries(env)
    .filter(([name]) => ECOSYSTEMS.some(({ variables }) => variables?.test(name)))
    .map(([name, value]) => [name, withoutPasswords(value)] as const);
  const texts = [...projects.flat(), ...users, ...variables].map(([, text]) => text);
  const named = (texts.join('\n').match(/https?:\/\/[^\s"',|<]+/g) ?? []).flatMap((url) => hostEntry(url) ?? []);
  const used = ECOSYSTEMS.filter(({ manifests }) =>
    checkouts.some((checkout) => manifests.some((name) => existsSync(join(checkout, name)))),
  );
  return {
    hosts: [...named, ...used.flatMap(({ publicHosts }) => publicHosts)],
    files: Object.fromEntries(users.filter(([, text]) => text).map(([name, text]) => [name, `${text}\n`])),
    env: Object.fromEntries(variables),
  };
}
