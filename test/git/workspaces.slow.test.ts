import assert from 'node:assert/strict';
import { existsSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gate, trace, useDrover } from '../support/engine';
import { commitFiles, git, repository, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import {
  branchesOf,
  branchWith,
  changedPaths,
  configured,
  finished,
  hook,
  landOne,
  read,
  running,
} from './repositories';

const worktreeCount = (repo) => git(repo, 'worktree', 'list').split('\n').length;

describe('a workspace', () => {
  const start = useDrover();

  it("is outside the user's checkout, on its own branch and ports, for many tasks at once", async () => {
    const drover = await start({ settings: { concurrency: 5 } });
    const base = git(drover.repo, 'rev-parse', 'HEAD');
    const titles = ['Same', 'Same', '修复 登录', '--force', '🎉'];
    const ids = await drover.submit({
      tasks: titles.map((title) => running('echo $DROVER_PORT $DROVER_PORT_LAST > ports', { title })),
    });
    const tasks = await Promise.all(ids.map((id) => drover.reach(id, 'review')));

    for (const { branch, worktree, workspace } of tasks) {
      assert.ok(worktree.startsWith(drover.home));
      assert.deepEqual([git(drover.repo, 'rev-parse', `${branch}^`), workspace.repos[0].baseCommit], [base, base]);
    }
    assert.match(tasks[2].branch, /^drover\/修复-登录-/);
    const ranges = tasks.map(({ branch }) => git(drover.repo, 'show', `${branch}:ports`)).sort();
    assert.deepEqual(ranges, ['20000 20009', '20010 20019', '20020 20029', '20030 20039', '20040 20049']);
    assert.equal(git(drover.repo, 'status', '--porcelain'), '');
  });

  it('starts from the base that is named, where it is when the task starts', async () => {
    const drover = await start();
    branchWith(drover.repo, 'release/1', { 'r.txt': 'r' });
    await drover.api.pauseQueue({ paused: true });
    const ids = await drover.submit({
      tasks: [running('cp r.txt copy', { base: 'release/1' }), running('cp late copy')],
    });
    commitFiles(drover.repo, { late: 'l' });
    await drover.api.pauseQueue({ paused: false });
    for (const id of ids) assert.deepEqual(await changedPaths(drover, await drover.reach(id, 'review')), ['copy']);

    for (const base of ['main', '--all']) await assert.rejects(drover.add(running('true', { base })), /main|--all/);
    const fromCommit = await finished(drover, 'touch x', { base: 'trunk~1' });
    assert.equal((await landOne(drover, fromCommit)).code, 'no_base_branch');
  });

  it("is rolled back when git cannot make it, and fails with git's cause", async () => {
    const drover = await start();
    hook(drover.repo, 'post-checkout', 'echo "no checkout today" >&2; exit 1');
    const id = await drover.add(running('touch x'));
    assert.match((await drover.reach(id, 'failed')).detail, /no checkout today/);
    assert.deepEqual([branchesOf(drover.repo), worktreeCount(drover.repo)], [['trunk'], 1]);

    hook(drover.repo, 'post-checkout', 'true');
    await drover.api.retry({ task: id });
    await drover.reach(id, 'review');
  });

  it('is made again if an engine stopped halfway through it', async () => {
    const drover = await start();
    const [held, seen] = [gate(), trace()];
    hook(drover.repo, 'post-checkout', `${seen.add('checkout')}; ${held.wait}`);
    const id = await drover.add(running('touch x'));
    await until('the checkout', () => seen.lines().length);
    await drover.stop();
    held.open();
    await drover.start();
    const { branch, attempts } = await drover.reach(id, 'review');
    assert.deepEqual([branchesOf(drover.repo), worktreeCount(drover.repo), attempts], [[branch, 'trunk'], 2, 1]);
  });

  it('gets copies of local files, which are never committed, and its setup before the first step', async () => {
    const settings = { copy: ['.env', 'local.json'], setup: 'cat .env extra.key > installed' };
    const files = { ...configured(settings), '.gitignore': '.env\n*.key\ninstalled\n', '.worktreeinclude': '*.key\n' };
    const drover = await start({ files });
    writeFiles(drover.repo, { '.env': 'A', 'extra.key': 'B', 'local.json': 'C' });
    const task = await finished(
      drover,
      'cat installed local.json > seen; echo installed > .gitignore; git add -f .env',
    );
    assert.equal(git(drover.repo, 'show', `${task.branch}:seen`), 'ABC');
    assert.equal(git(drover.repo, 'diff', '--name-only', 'trunk', task.branch), '.gitignore\nseen');
    assert.deepEqual(await changedPaths(drover, task), ['.gitignore', 'seen']);
  });

  it('runs no step until its setup has passed, and is kept as it is for a retry', async () => {
    const [ran, flags] = [trace(), scratch()];
    const setup = `${ran.add('setup')}; test -e ${flags}/network || { echo no network; exit 3; }`;
    const drover = await start({ files: configured({ setup }) });
    const id = await drover.add(running(`${ran.add('step')}; test -e kept || { touch kept; exit 1; }`));
    assert.match((await drover.reach(id, 'failed')).detail, /setup command.*code 3.*no network/s);

    writeFiles(flags, { network: '' });
    await drover.api.retry({ task: id });
    await drover.reach(id, ({ state, attempts }) => state === 'failed' && attempts === 2);
    await drover.api.retry({ task: id });
    await drover.reach(id, 'review');
    assert.deepEqual(ran.lines(), ['setup', 'setup', 'step', 'step']);
  });

  describe('with a submodule', () => {
    const env = { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'protocol.file.allow', GIT_CONFIG_VALUE_0: 'always' };
    function withSubmodule() {
      const [repo, library] = [repository(), repository({ 'lib.txt': 'lib' })];
      git(repo, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', library, 'lib');
      git(repo, 'commit', '-qm', 'Add the library');
      return { repo, library };
    }

    it('has its files, and is not removed while it holds work of its own', async () => {
      const drover = await start({ repo: withSubmodule().repo, env });
      const task = await finished(drover, 'cp lib/lib.txt seen; echo edit >> lib/lib.txt');
      await assert.rejects(drover.api.remove({ task: task.id }), { code: 'unsaved_repository', message: /at lib / });
      assert.equal((await drover.get(task.id)).state, 'review');

      git(join(task.worktree, 'lib'), 'checkout', '-q', '.');
      assert.equal((await landOne(drover, task)).outcome, 'landed');
      assert.deepEqual([read(drover.repo, 'seen'), existsSync(task.worktree)], ['lib', false]);
    });

    it("fails with git's cause if that cannot be fetched", async () => {
      const { repo, library } = withSubmodule();
      rmSync(library, { recursive: true });
      const drover = await start({ repo, env });
      assert.match((await drover.reach(await drover.add(running('touch x')), 'failed')).detail, /does not exist/);
      assert.equal(worktreeCount(repo), 1);
    });
  });

  it('has real LFS files, and says so if LFS is not set up', async () => {
    const repo = repository({ '.gitattributes': '*.bin filter=lfs diff=lfs merge=lfs -text\n' });
    const drover = await start({ repo });
    assert.match((await drover.reach(await drover.add(running('touch x')), 'failed')).detail, /git lfs install/);

    git(repo, 'lfs', 'install', '--local');
    commitFiles(repo, { 'a.bin': 'large' });
    const task = await finished(drover, 'cat a.bin a.bin > b.bin');
    await landOne(drover, task);
    assert.equal(read(repo, 'b.bin'), 'largelarge');
    assert.match(git(repo, 'show', 'trunk:b.bin'), /^version https:\/\/git-lfs/);
  });

  it('spans several repositories, each with its own branch, diff and landing', async () => {
    const drover = await start();
    const [other, untouched] = [repository(), repository()];
    git(other, 'branch', '-m', 'stable');
    const repos = [drover.repo, other, untouched];
    const task = await finished(drover, `echo 1 > one; echo 2 > ../${basename(other)}/two`, { repos });

    const changes = await drover.api.changes({ task: task.id });
    assert.deepEqual(
      changes.repos.map(({ files }) => files.map(({ path }) => path)),
      [['one'], ['two'], []],
    );
    assert.deepEqual(task.diff, { files: 2, added: 2, removed: 0 });
    assert.ok((await drover.api.patch({ task: task.id })).includes(`+++ b/${basename(other)}/two`));

    writeFiles(other, { two: 'mine' });
    assert.equal((await landOne(drover, task)).code, 'checkout_dirty');
    assert.ok(!existsSync(join(drover.repo, 'one')), 'no repository lands unless all can');
    rmSync(join(other, 'two'));
    await landOne(drover, task);
    assert.deepEqual([git(drover.repo, 'show', 'trunk:one'), git(other, 'show', 'stable:two')], ['1', '2']);
    assert.deepEqual(repos.map(branchesOf), [['trunk'], ['stable'], ['trunk']]);
  });

  it("is the user's own folder with isolation none, where nothing is committed or cleaned", async () => {
    const drover = await start();
    writeFiles(drover.repo, { 'README.md': 'mine\n', staged: 's' });
    git(drover.repo, 'add', 'staged');
    const head = git(drover.repo, 'rev-parse', 'HEAD');
    const order = trace();
    const inPlace = (name) => running(`${order.add(name)}; touch ${name}; ${order.add(name)}`, { isolation: 'none' });
    const ids = await drover.submit({ tasks: [inPlace('a'), inPlace('b')] });
    const [a, b] = await Promise.all(ids.map((id) => drover.reach(id, 'review')));

    assert.deepEqual(order.lines(), ['a', 'a', 'b', 'b']);
    assert.deepEqual([await changedPaths(drover, a), await changedPaths(drover, b)], [['a'], ['b']]);
    await assert.rejects(landOne(drover, a), { code: 'in_place' });
    await assert.rejects(drover.api.restoreCheckpoint({ task: a.id, checkpoint: 1 }), { code: 'in_place' });
    await drover.api.markDone({ task: a.id });
    await drover.api.discard({ task: b.id });
    assert.equal(git(drover.repo, 'status', '--porcelain'), ' M README.md\nA  staged\n?? a\n?? b');
    assert.equal(git(drover.repo, 'rev-parse', 'HEAD'), head);
  });

  it('keeps its changes when a commit hook refuses them, and the task says why', async () => {
    const drover = await start();
    hook(drover.repo, 'pre-commit', 'echo "tabs are forbidden"; exit 1');
    const task = await drover.reach(await drover.add(running('echo work > x')), 'failed');
    assert.match(task.detail, /tabs are forbidden/);
    assert.deepEqual([read(task.worktree, 'x'), task.diff.files], ['work\n', 1]);
  });

  it('is not held up by the locks of a git that was killed in it', async () => {
    const drover = await start();
    const locks = '$(git rev-parse --git-path index.lock) $(git rev-parse --git-path $(git symbolic-ref HEAD).lock)';
    const task = await finished(drover, `touch x ${locks}`);
    assert.equal(git(drover.repo, 'diff', '--name-only', 'trunk', task.branch), 'x');
    assert.match((await drover.decisions(task.id)).join(), /Deleted .*index\.lock/);
  });

  it('follows an agent that goes on to a branch of its own', async () => {
    const drover = await start();
    const task = await finished(drover, 'git checkout -qb feature; touch a; git add a; git commit -qm A; touch b');
    assert.equal(git(drover.repo, 'diff', '--name-only', 'trunk', task.branch), 'a\nb');
  });

  it('is proposed a setup, a copy and a check from what its repository holds', async () => {
    const manifest = JSON.stringify({ scripts: { test: 'mocha' } });
    const files = {
      'pnpm-lock.yaml': '',
      'package.json': manifest,
      '.gitignore': '.env\n',
      '.env.example': '',
      'src/a': '',
    };
    const drover = await start({ files });
    writeFiles(drover.repo, { '.env': 'SECRET=1' });
    assert.deepEqual(await drover.api.inspectFolder({ folder: join(drover.repo, 'src') }), {
      root: drover.repo,
      branches: ['trunk'],
      currentBranch: 'trunk',
      hasSettings: false,
      hasTasks: false,
      proposal: {
        setup: 'pnpm install --frozen-lockfile',
        copy: ['.env'],
        check: 'pnpm test',
        allow: ['pnpm test', 'pnpm run test'],
      },
    });
    await drover.submit(running('true'), { draft: true });
    assert.equal((await drover.api.inspectFolder({ folder: drover.repo })).hasTasks, true);
  });
});

describe('reusing a workspace', () => {
  const start = useDrover();
  const attach = (drover, { id }) => drover.api.addSession({ task: id, script: 'look' });
  const files = configured({ scripts: { look: 'true' } });

  it('changes nothing in it: no checkout, copy or setup', async () => {
    const ran = trace();
    const drover = await start({
      files: configured({ setup: ran.add('setup'), copy: ['.env'], scripts: { look: 'true' } }),
    });
    writeFiles(drover.repo, { '.env': 'original' });
    const task = await finished(drover, 'touch x');
    writeFiles(task.worktree, { '.env': 'edited', x: 'uncommitted' });
    await attach(drover, task);
    assert.deepEqual([read(task.worktree, '.env'), read(task.worktree, 'x')], ['edited', 'uncommitted']);
    assert.deepEqual(ran.lines(), ['setup']);
  });

  it('is refused while it is being built', async () => {
    const held = gate();
    const drover = await start({ files: configured({ setup: held.wait, scripts: { look: 'true' } }) });
    const task = await drover.reach(await drover.add(running('touch x')), ({ sessions }) => sessions.length);
    await assert.rejects(attach(drover, task), { code: 'workspace_preparing' });
    held.open();
    await drover.reach(task.id, 'review');
  });

  it('is refused when its folder has gone, and the repair builds it from what was saved', async () => {
    const drover = await start({ files });
    const failed = await drover.reach(await drover.add(running('test -e x || { echo kept > x; exit 1; }')), 'failed');
    rmSync(failed.worktree, { recursive: true });
    await assert.rejects(drover.api.retry({ task: failed.id }), (error) => {
      assert.deepEqual([error.code, error.data.task], ['workspace_reuse_unsafe', failed.id]);
      return /has been deleted/.test(error.message) && /^Repair/.test(error.data.repair);
    });
    assert.deepEqual((await drover.get(failed.id)).workspace, failed.workspace);

    await drover.api.repairWorkspace({ task: failed.id });
    await drover.api.retry({ task: failed.id });
    assert.equal((await drover.reach(failed.id, 'review')).branch, failed.branch);
    assert.equal(git(drover.repo, 'show', `${failed.branch}:x`), 'kept');
  });

  it('is refused when git has it on another branch, and the repair loses neither', async () => {
    const drover = await start({ files });
    const task = await finished(drover, 'touch x');
    const tip = git(drover.repo, 'rev-parse', task.branch);
    git(task.worktree, 'checkout', '-qb', 'other', 'trunk');
    writeFiles(task.worktree, { y: 'y' });
    await assert.rejects(attach(drover, task), {
      code: 'workspace_reuse_unsafe',
      message: /is on other, not on drover/,
    });
    assert.equal((await landOne(drover, task)).code, 'workspace_reuse_unsafe');

    const repaired = await drover.api.repairWorkspace({ task: task.id });
    await attach(drover, task);
    assert.deepEqual([repaired.branch, git(drover.repo, 'rev-parse', task.branch)], [`${task.branch}-2`, tip]);
    assert.deepEqual(await changedPaths(drover, task), ['y']);
  });

  it("adopts a worktree of the user's, lands its work, and never deletes it", async () => {
    const drover = await start();
    const theirs = join(scratch(), 'theirs');
    git(drover.repo, 'worktree', 'add', '-q', '--detach', theirs);
    const commit = commitFiles(theirs, { earlier: 'e' });
    writeFiles(theirs, { pending: 'p' });
    const folder = drover.repo;
    assert.deepEqual(await drover.api.adoptableWorktrees({ folder }), [{ path: theirs, commit }]);
    await assert.rejects(drover.api.newSession({ folder, adopt: scratch() }), { code: 'not_adoptable' });

    const { id } = await drover.api.newSession({ folder, adopt: theirs });
    await assert.rejects(drover.api.newSession({ folder, adopt: theirs }), { code: 'not_adoptable' });
    await drover.reach(id, 'waiting');
    await drover.api.finish({ task: id });
    const task = await drover.reach(id, 'review');
    assert.deepEqual([task.worktree, await changedPaths(drover, task)], [theirs, ['earlier', 'pending']]);
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    await drover.api.remove({ task: id });
    assert.deepEqual([read(folder, 'pending'), read(theirs, 'pending')], ['p', 'p']);
  });
});
