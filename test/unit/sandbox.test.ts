import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer, get } from 'node:http';
import { join } from 'node:path';
import { hostEntry, matchOf } from '../../src/base/hosts';
import { isWithin } from '../../src/base/paths';
import { runsElsewhere } from '../../src/core/review/runs-elsewhere';
import { exportTask } from '../../src/core/task-file/export-task';
import { readTasks } from '../../src/core/task-file/read-tasks';
import { noRepoConfig } from '../../src/core/task-file/repo-config';
import { filesIn } from '../../src/executors/sandbox/confined-files';
import { createProxy, mayReach } from '../../src/executors/sandbox/launcher/proxy';
import { findBubblewrap } from '../../src/processes/bubblewrap';
import { scratch, writeFiles } from '../support/scratch';

const none = { network: [], read: [], write: [], env: [] };
const context = { config: noRepoConfig, defaultAgent: 'claude', nowMs: 0 };
const specsOf = (value, more = {}) => readTasks({ value }, { ...context, ...more }).map(({ spec }) => spec);

describe('the sandbox field', () => {
  it('makes bypass the default, and is exported as it was meant', () => {
    const sandbox = { network: ['HTTPS://Example.com/x', '127.0.0.1:5432'], read: '~/data' };
    const specs = specsOf([
      { prompt: 'a', sandbox },
      { prompt: 'b', sandbox: 'yes', permissions: 'edits' },
      { prompt: 'c' },
    ]);
    assert.deepEqual(
      specs.map(({ permissions }) => permissions),
      ['bypass', 'edits', 'edits'],
    );
    assert.deepEqual(specs[0].sandbox, { ...none, network: ['example.com', 'localhost:5432'], read: ['~/data'] });
    for (const spec of specs)
      assert.deepEqual(readTasks({ text: exportTask(spec, [], []), name: 'a.yaml' }, context)[0].spec, spec);
  });

  it('is inherited by a follower, in any order and from a stored task, unless it says otherwise', () => {
    const tasks = [
      { id: 'third', after: 'second' },
      { id: 'second', after: 'first' },
      { id: 'first', sandbox: { env: 'A' } },
      { id: 'off', after: 'first', sandbox: false },
      { after: 'off' },
      { after: 'stored' },
    ].map((task) => ({ prompt: 'Work', ...task }));
    const specs = specsOf(
      { defaults: { sandbox: false }, tasks },
      { knownTask: () => true, specOf: () => ({ sandbox: none }) },
    );
    assert.deepEqual(
      specs.map(({ sandbox }) => sandbox?.env),
      [['A'], ['A'], ['A'], undefined, undefined, []],
    );
    assert.equal(specs[0].permissions, 'bypass');
  });

  it('refuses what is no host, and the user’s own folder', () => {
    for (const network of ['*', 'localhost', 'a b', 'a.com/path', 'me@a.com', '*.localhost:1', 'a.com:99999'])
      assert.throws(() => specsOf({ prompt: 'a', sandbox: { network } }), /is not a host/, network);
    assert.throws(() => specsOf({ prompt: 'a', sandbox: true, isolation: 'none' }), /sandbox: false/);
  });
});

describe('a sandbox’s network list', () => {
  it('allows a name on the web’s ports, and a wildcard only below its name', () => {
    const allows = (host) => matchOf(['a.test', '*.b.test', 'c.test:8443'], hostEntry(host)) !== undefined;
    const hosts = [
      'a.test:443',
      'A.test.:80',
      'x.y.b.test:443',
      'c.test:8443',
      'a.test:22',
      'x.a.test',
      'b.test',
      'xb.test',
      'x.b.test:22',
      'c.test',
    ];
    assert.deepEqual(hosts.filter(allows), hosts.slice(0, 4));
  });

  it('never leads to a local address, and by a wildcard to no private one', () => {
    const local = ['127.0.0.1', '127.9.9.9', '0.0.0.0', '::1', '::', '::ffff:127.0.0.1', '169.254.0.1', 'fe80::1'];
    assert.deepEqual(
      local.filter((address) => mayReach(address, 'name')),
      [],
    );
    const reach = (address) => [mayReach(address, 'name'), mayReach(address, 'wildcard')];
    assert.deepEqual(['10.254.3.7', '203.0.113.5', '2001:db8::1'].map(reach), [
      [true, false],
      [true, true],
      [true, true],
    ]);
  });

  it('is kept by the proxy, for an allowed name that resolves to loopback and for one that it never looks up', async () => {
    const [lookedUp, blocked, visits] = [[], [], []];
    const target = createServer((_request, response) => response.end()).on('connection', () => visits.push(1));
    await once(target.listen(0, '127.0.0.1'), 'listening');
    const { port } = target.address();
    const proxy = createProxy({
      allowed: () => [`allowed.test:${port}`],
      blocked: (host) => blocked.push(host),
      resolve: async (name) => (lookedUp.push(name), [{ address: '127.0.0.1', family: 4 }]),
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    try {
      for (const name of ['allowed.test', 'other.test', '*.test']) {
        const [answer] = await once(
          get({ host: '127.0.0.1', port: proxy.address().port, path: `http://${name}:${port}/` }),
          'response',
        );
        assert.equal(answer.resume().statusCode, 403);
      }
      assert.deepEqual([lookedUp, blocked, visits], [['allowed.test'], [`other.test:${port}`], []]);
    } finally {
      for (const server of [proxy, target]) server.close().closeAllConnections();
    }
  });
});

describe('a path within a folder', () => {
  it('is told by whole names, and on Windows in any case and with either slash', () => {
    const within = [
      ['/a', '/a'],
      ['/a/', '/a/b'],
      ['/', '/a'],
      ['/a', '/a/..b'],
      ['C:\\Work', 'c:/work/a'],
      ['\\\\pc\\a', '\\\\PC\\a\\b'],
    ];
    const apart = [
      ['/a', '/ab'],
      ['/a/b', '/a'],
      ['/a', '/A/b'],
      ['/a', '/a/../b'],
      ['/a', '/a\\b'],
      ['/a', ''],
      ['C:\\a', 'D:\\a'],
    ];
    assert.deepEqual(
      [...within, ...apart].filter(([folder, path]) => isWithin(folder, path)),
      within,
    );
  });
});

describe('a machine with no sandbox', () => {
  it('is told of the way out for its system', () => {
    for (const [platform, message] of [
      ['win32', /only on Linux.*WSL 2.*sandbox: false/],
      ['darwin', /only on Linux.*virtual machine.*sandbox: false/],
    ])
      assert.throws(() => findBubblewrap(process.env, platform), { code: 'sandbox_unavailable', message });
  });
});

describe('what a sandboxed task wrote', () => {
  it('is flagged if another program will run it', () => {
    const flagged = [
      '.husky/pre-commit',
      'app/.vscode/tasks.json',
      '.VSCode',
      '.claude/settings.json',
      '.github/workflows/ci.yml',
      '.github',
      '.drover/config.yaml',
    ];
    assert.deepEqual(
      [...flagged, 'src/vscode.ts', '.github/ISSUE_TEMPLATE/a.md', 'README.md'].filter(runsElsewhere),
      flagged,
    );
  });

  if (process.platform === 'linux')
    it('leads Drover’s own reads and writes to nothing outside', async () => {
      const [root, outside] = [scratch('inside'), scratch('outside')];
      writeFiles(outside, { secret: 'theirs' });
      writeFiles(root, { real: 'ours', '.git': 'gitdir' });
      const links = {
        file: join(outside, 'secret'),
        folder: outside,
        dangling: join(outside, 'new'),
        inner: 'real',
        git: '.git',
      };
      for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, name));
      execFileSync('mkfifo', [join(root, 'pipe')]);
      const [files, at] = [filesIn(root), (name) => join(root, name)];

      for (const path of [...['file', 'folder/secret', 'git', 'pipe'].map(at), links.file])
        await assert.rejects(files.read(path), { code: 'EACCES' }, path);
      for (const call of ['write', 'remove', 'makeFolder'])
        await assert.rejects(files[call](at('folder/secret'), 'x'), { code: 'EACCES' }, call);
      for (const name of ['file', 'dangling', 'inner', 'git']) await files.write(at(name), 'new');
      assert.deepEqual([readdirSync(outside), readFileSync(links.file, 'utf8')], [['secret'], 'theirs']);
      assert.deepEqual(
        ['real', '.git'].map((name) => readFileSync(at(name), 'utf8')),
        ['new', 'gitdir'],
      );
    });
});
