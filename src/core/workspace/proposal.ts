import type { FolderFacts } from './workspace';

interface Toolchain {
  readonly lockfile: string;
  readonly setup: string;
  readonly check: string;
  /** The check is a script in package.json, which may not be there. */
  readonly scripted?: boolean;
}

const toolchains: readonly Toolchain[] = [
  { lockfile: 'pnpm-lock.yaml', setup: 'pnpm install --frozen-lockfile', check: 'pnpm test', scripted: true },
  { lockfile: 'yarn.lock', setup: 'yarn install --frozen-lockfile', check: 'yarn test', scripted: true },
  { lockfile: 'bun.lock', setup: 'bun install --frozen-lockfile', check: 'bun run test', scripted: true },
  { lockfile: 'bun.lockb', setup: 'bun install --frozen-lockfile', check: 'bun run test', scripted: true },
  { lockfile: 'package-lock.json', setup: 'npm ci', check: 'npm test', scripted: true },
  { lockfile: 'uv.lock', setup: 'uv sync --frozen', check: 'uv run pytest' },
  { lockfile: 'poetry.lock', setup: 'poetry install', check: 'poetry run pytest' },
  { lockfile: 'Pipfile.lock', setup: 'pipenv sync --dev', check: 'pipenv run pytest' },
  { lockfile: 'Cargo.lock', setup: 'cargo fetch --locked', check: 'cargo test' },
  { lockfile: 'go.sum', setup: 'go mod download', check: 'go test ./...' },
  { lockfile: 'Gemfile.lock', setup: 'bundle install', check: 'bundle exec rake test' },
  { lockfile: 'composer.lock', setup: 'composer install', check: 'vendor/bin/phpunit' },
];

const LOCAL_SETTINGS = /^(\.env(\..+)?|\.envrc|\.npmrc|\.dev\.vars)$/;
/** What `npm init` writes. */
const PLACEHOLDER_TEST = 'no test specified';

export const isLockfile = (path: string): boolean =>
  toolchains.some(({ lockfile }) => path === lockfile || path.endsWith(`/${lockfile}`));

interface TopFolder {
  readonly names: readonly string[];
  /** Those of `names` that git ignores. */
  readonly ignored: readonly string[];
  /** `scripts.test` of its package.json. */
  readonly testScript?: string;
}

export function propose({ names, ignored, testScript }: TopFolder): FolderFacts['proposal'] {
  // An ignored lockfile would not be in the worktree for setup to read.
  const toolchain = toolchains.find(({ lockfile }) => names.includes(lockfile) && !ignored.includes(lockfile));
  const hasTests = testScript !== undefined && !testScript.includes(PLACEHOLDER_TEST);
  const check =
    toolchain && !toolchain.scripted ? toolchain.check : hasTests ? (toolchain?.check ?? 'npm test') : undefined;
  return { setup: toolchain?.setup, copy: ignored.filter((name) => LOCAL_SETTINGS.test(name)), check };
}
