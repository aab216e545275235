import assert from 'node:assert/strict';
import { causeIn } from '../../src/base/text';
import { inspectRepoConfig } from '../../src/core/task-file/repo-config';
import { propose, proposedSettings, settingsText } from '../../src/core/workspace/proposal';
import { filesToRead } from '../../src/core/workspace/toolchains';

/** `files` are committed. An object is a package.json. */
function proposed(files, { ignored = [], onWindows = false } = {}) {
  const committed = Object.keys(files);
  const textOf = (name) => (typeof files[name] === 'string' ? files[name] : JSON.stringify(files[name]));
  const texts = Object.fromEntries(filesToRead(committed).map((name) => [name, textOf(name)]));
  return propose({ committed, ignored, texts, onWindows });
}

const tested = { scripts: { test: 'mocha' }, devDependencies: { mocha: '*' } };
const VENV = 'python3 -m venv .venv && .venv/bin/python -m pip install';
const PYTEST = '.venv/bin/python -m pytest';

describe('proposed settings', () => {
  it('has an install reused only where it reads none of the project’s own code', () => {
    const inputs = (manifest, others = { 'package-lock.json': '' }) => {
      const settings = proposedSettings(proposed({ 'package.json': { ...tested, ...manifest }, ...others }), true);
      return inspectRepoConfig(settingsText(settings), 'config.yaml').config.settings.setupEntries?.[0].inputs;
    };
    assert.deepEqual(inputs({ scripts: { prepare: 'husky' } }), ['package.json', 'package-lock.json']);
    assert.deepEqual(inputs({}, { 'yarn.lock': '', patches: '' }), ['package.json', 'yarn.lock', 'patches']);
    assert.deepEqual(inputs({}, {}), ['package.json']);
    for (const manifest of [{ scripts: { prepare: 'tsc' } }, { workspaces: ['a'] }, { dependencies: { a: 'file:a' } }])
      assert.equal(inputs(manifest), undefined);
    for (const others of [{ 'pnpm-lock.yaml': '' }, { 'yarn.lock': '', '.yarnrc.yml': '' }])
      assert.equal(inputs({}, others), undefined);
  });

  it('names the fault in a setup entry', () => {
    for (const [entry, fault] of [
      ['{ run: npm ci, input: [a] }', /Unknown field "input". Did you mean "inputs"/],
      ['{ inputs: [a] }', /needs a value/],
      ['{ run: npm ci, inputs: [../a] }', /inside the repository/],
      ['{ run: npm ci, inputs: [] }', /Name the files/],
    ])
      assert.match(inspectRepoConfig(`setup: [${entry}]`, 'config.yaml').problems[0].message, fault);
  });

  for (const [project, files, setup, check] of [
    ['npm with a lockfile', { 'package.json': tested, 'package-lock.json': '' }, 'npm ci', 'npm test'],
    ['npm with none committed', { 'package.json': tested }, 'npm install --no-package-lock', 'npm test'],
    [
      'pnpm by name',
      { 'package.json': { ...tested, packageManager: 'pnpm@9.1.0' } },
      'pnpm install --no-lockfile',
      'pnpm test',
    ],
    ['bun', { 'package.json': tested, 'bun.lock': '' }, 'bun install --frozen-lockfile', 'bun run test'],
    ['no packages, and a placeholder', { 'package.json': { scripts: { test: 'echo "Error: no test specified"' } } }],
    ['a package.json that is not JSON', { 'package.json': '{' }],
    ['uv', { 'pyproject.toml': '[project]', 'uv.lock': '' }, 'uv sync --frozen', 'uv run pytest'],
    [
      'a plain pyproject.toml',
      {
        'pyproject.toml':
          '[project]\r\n[project.optional-dependencies]\r\ndocs = []\r\ntest = ["pytest"]\r\n[tool.x]\r\ndev = 1',
      },
      `${VENV} -e ".[test]" pytest`,
      PYTEST,
    ],
    [
      'lists of requirements',
      { 'requirements.txt': 'flask', 'requirements-dev.txt': 'ruff', tests: '' },
      `${VENV} -r requirements.txt -r requirements-dev.txt pytest`,
      PYTEST,
    ],
    ['requirements and no tests', { 'requirements.txt': 'flask' }, `${VENV} -r requirements.txt`],
    [
      'a pyproject.toml of tool settings',
      { 'pyproject.toml': '[tool.ruff]', 'go.mod': '' },
      'go mod download',
      'go test ./...',
    ],
    ['a crate with no lockfile', { 'Cargo.toml': '' }, 'cargo fetch', 'cargo test'],
    ['a Makefile', { Makefile: 'test := 1\n.PHONY: all\nall check: main.o\n\tcc' }, undefined, 'make check'],
    ['Maven', { 'pom.xml': '' }, undefined, 'mvn test --batch-mode'],
    ["Gradle's wrapper", { 'build.gradle.kts': '', gradlew: '' }, undefined, './gradlew test --no-daemon'],
    [
      'two languages',
      { 'package.json': { dependencies: { vite: '*' } }, 'go.sum': '' },
      'npm install --no-package-lock && go mod download',
      'go test ./...',
    ],
  ]) {
    it(`suit ${project}`, () => {
      const proposal = proposed(files);
      assert.deepEqual([proposal.setup, proposal.check], [setup, check]);
    });
  }

  it('use the paths of Windows there', () => {
    assert.equal(proposed({ 'pom.xml': '', mvnw: '' }, { onWindows: true }).check, 'mvnw test --batch-mode');
    assert.equal(proposed({ 'setup.py': '', test: '' }, { onWindows: true }).check, '.venv\\Scripts\\python -m pytest');
  });

  it('allow the scripts that build and test where there is no sandbox, and none that publishes', () => {
    const scripts = { test: 'mocha', lint: '', 'build:docs': '', 'build:deploy': '', release: '', start: '' };
    const proposal = proposed(
      { 'package.json': { scripts }, Makefile: 'fmt:\ninstall:' },
      { ignored: ['.env', 'dist'] },
    );
    const configFor = (canSandbox) =>
      inspectRepoConfig(settingsText(proposedSettings(proposal, canSandbox)), 'c').config;
    assert.deepEqual(configFor(false).defaults.allow, [
      'npm test',
      'npm run test',
      'npm run lint',
      'npm run build:docs',
      'make fmt',
    ]);
    assert.equal(configFor(false).defaults.sandbox, undefined);
    assert.deepEqual(Object.keys(configFor(true).defaults).sort(), ['check', 'sandbox']);
    assert.deepEqual(configFor(true).settings.copy, ['.env']);
    assert.deepEqual(inspectRepoConfig(settingsText([]), 'c').problems, []);
  });
});

describe("the cause in a failed setup's output", () => {
  it('is its first error as well as its end', () => {
    const cause = causeIn(
      `${'fetching\n'.repeat(500)}ERROR: no such package\n${'cleaning up\n'.repeat(500)}The end`,
      400,
    );
    assert.match(cause, /^ERROR: no such package\n[^]*The end$/);
    assert.ok(cause.length <= 401);
    assert.match(causeIn(`${'fetching\n'.repeat(500)}It broke`, 400), /It broke$/);
  });
});
