import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, rmSync, statSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { branchName } from '../../src/core/workspace/refs';
import { createGit } from '../../src/git/git';
import { goesWithin } from '../../src/processes/end-tree';
import { identify } from '../../src/processes/process-table';
import { quiet } from '../support/logger';
import { bareEnvironment, commitFiles, git, repository, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { branchWith, hook, program, read } from './repositories';

const adapter = createGit({ home: scratch('drover'), logger: quiet });
const environment = bareEnvironment();
const at = (folder, env = environment) => adapter.at(folder, env);
const LIMIT_MS = 60_000;

describe('the git adapter', () => {
  describe('finding a repository', () => {
    it('gives the top folder and the branch that is checked out, whatever it is called', async () => {
      const repo = repository({ 'src/a.txt': 'a' });
      git(repo, 'tag', 'trunk');
      const head = git(repo, 'rev-parse', 'HEAD');
      assert.deepEqual(await at(join(repo, 'src')).locate(), { root: repo, head, branch: 'trunk' });
      git(repo, 'update-ref', 'refs/tags/HEAD', head);
      assert.deepEqual(await at(repo).locate(), { root: repo, head, branch: 'trunk' });
      git(repo, 'update-ref', '-d', 'refs/tags/HEAD');
      git(repo, 'checkout', '-q', '--detach');
      assert.equal((await at(repo).locate()).branch, undefined);
    });

    it('names the cause when there is no repository, no commit, no git or an old git', async () => {
      const empty = scratch();
      await assert.rejects(at(empty).locate(), { code: 'not_a_repository', message: /git init/ });
      git(empty, 'init', '-q');
      await assert.rejects(at(empty).locate(), { code: 'no_commits' });
      await assert.rejects(at(join(empty, 'gone')).locate(), { code: 'folder_missing' });
      await assert.rejects(at(empty, { PATH: scratch() }).locate(), { code: 'git_missing' });
      const PATH = program('git', 'echo git version 2.37.9');
      await assert.rejects(at(empty, { PATH }).locate(), { code: 'git_too_old', message: /2\.38.*2\.37\.9/ });
    });

    it('reports dubious ownership, and trusts that one repository when asked', async () => {
      const [repo, other] = [repository(), repository()];
      const env = bareEnvironment({ GIT_TEST_ASSUME_DIFFERENT_OWNER: '1' });
      await assert.rejects(at(repo, env).locate(), { code: 'dubious_ownership', data: { path: repo } });
      await at(repo, env).trust();
      await at(repo, env).trust();
      assert.equal((await at(repo, env).locate()).root, repo);
      assert.equal(read(env.HOME, '.gitconfig').match(/directory/g).length, 1);
      await assert.rejects(at(other, env).locate(), { code: 'dubious_ownership' });
    });

    it('is not led to another repository by variables inherited from a git hook', async () => {
      const [repo, other] = [repository(), repository()];
      const env = {
        ...environment,
        GIT_DIR: join(other, '.git'),
        GIT_WORK_TREE: other,
        GIT_SSH_COMMAND: 'ssh',
        EDITOR: 'vi',
      };
      assert.equal((await at(repo, env).locate()).root, repo);
    });
  });

  it('reads the exit code of a call that fails in silence', async () => {
    const repo = repository();
    const side = branchWith(repo, 'side', { 'b.txt': 'b' });
    const trunk = git(repo, 'rev-parse', 'trunk');
    assert.equal(await at(repo).isAncestor(trunk, side), true);
    assert.equal(await at(repo).isAncestor(side, trunk), false);
    assert.equal(await at(repo).resolve('--all'), undefined);
  });

  it('reads all of a long output', async () => {
    const repo = repository({ 'long.txt': 'x'.repeat(3_000_000) });
    assert.equal((await at(repo).fileAt('HEAD', 'long.txt')).length, 3_000_000);
  });

  it('makes twelve worktrees at once, for titles of every kind', async () => {
    const repo = repository();
    git(repo, 'branch', 'drover');
    const titles = [
      '修复登录',
      'إصلاح',
      '🎉',
      '--force',
      '../..',
      'a.lock',
      '@{u}',
      'HEAD',
      '',
      'é'.repeat(300),
      'Same',
      'same',
    ];
    const [folder, commit] = [scratch(), git(repo, 'rev-parse', 'HEAD')];
    const branches = titles.map((title, index) => branchName('drover/', title, `t${index}`, ['trunk', 'drover']));
    await Promise.all(
      branches.map((branch, index) =>
        at(repo).addWorktree(join(folder, `w${index}`), { branch, commit, create: true }),
      ),
    );
    const listed = (await at(repo).worktrees()).map(({ branch }) => branch);
    assert.deepEqual(listed.sort(), ['trunk', ...branches].sort());
  });

  it('waits for a lock that another git holds', async () => {
    const repo = repository();
    const lock = join(repo, '.git/refs/heads/new.lock');
    writeFileSync(lock, '');
    const trace = join(scratch(), 'trace');
    const set = at(repo, { ...environment, GIT_TRACE: trace }).setRef('refs/heads/new', git(repo, 'rev-parse', 'HEAD'));
    await until('a second try', () => existsSync(trace) && read(trace).split('update-ref').length > 2);
    rmSync(lock);
    await set;
    assert.equal(git(repo, 'rev-parse', 'new'), git(repo, 'rev-parse', 'HEAD'));
  });

  it('leaves the lock of a git that is still at work in a worktree', async () => {
    const [repo, folder] = [repository(), join(scratch(), 'work')];
    git(repo, 'worktree', 'add', '-q', folder);
    writeFiles(folder, { 'README.md': 'edited' });
    const flags = scratch();
    hook(repo, 'pre-commit', `touch ${flags}/in; until [ -e ${flags}/out ]; do sleep 0.05; done`);
    const committing = once(spawn('git', ['commit', '-qam', 'Slow'], { cwd: folder, env: environment }), 'exit');
    await until('the hook', () => existsSync(join(flags, 'in')));
    const cleared = await at(folder)
      .clearStaleLocks('work')
      .finally(() => writeFiles(flags, { out: '' }));
    assert.deepEqual([cleared, await committing], [[], [0, null]]);
  });

  describe('where a branch is', () => {
    it('agrees with git after each move, whether its ref is loose, packed, symbolic or gone', async () => {
      const repo = repository();
      const worktree = join(scratch(), 'linked');
      git(repo, 'worktree', 'add', '-qb', 'side/v1.0', worktree);
      await at(repo).locate();
      const moves = [
        ['commit', '--allow-empty', '-qm', 'Loose'],
        ['pack-refs', '--all'],
        ['commit', '--allow-empty', '-qm', 'Loose over packed'],
        ['checkout', '-q', '--detach', 'HEAD~'],
        ['symbolic-ref', 'refs/heads/side/v1.0', 'refs/heads/trunk'],
        ['checkout', '-qb', 'é{x}'],
      ];
      for (const move of moves) {
        git(worktree, ...move);
        assert.equal(await at(repo).resolve('refs/heads/side/v1.0'), git(repo, 'rev-parse', 'side/v1.0'), move[0]);
        assert.equal((await at(worktree).scan()).head, git(worktree, 'rev-parse', 'HEAD'), move[0]);
      }
      git(repo, 'update-ref', '--no-deref', '-d', 'refs/heads/side/v1.0');
      assert.equal(await at(repo).resolve('refs/heads/side/v1.0'), undefined);
      assert.equal(await at(repo).resolve('refs/heads/../heads/trunk'), undefined);
    });

    it('asks git once about two commits, and every time about a name', async () => {
      const repo = repository();
      const trace = join(scratch(), 'trace');
      const traced = at(repo, { ...environment, GIT_TRACE: trace });
      const start = git(repo, 'rev-parse', 'HEAD');
      const paths = async (to) => (await traced.changes(start, to)).map(({ path }) => path);
      assert.deepEqual(await paths('trunk'), []);
      commitFiles(repo, { 'new.txt': 'x' });
      const head = git(repo, 'rev-parse', 'HEAD');
      for (const to of ['trunk', head, head]) assert.deepEqual(await paths(to), ['new.txt']);
      assert.equal(read(trace).match(/diff-tree/g).length, 3);
    });
  });

  describe('a snapshot', () => {
    it('holds new, changed and deleted files, and needs neither the index nor its lock', async () => {
      const repo = repository({ 'a.txt': 'a\n', 'b.txt': 'b\n', '.gitignore': 'secret\n' });
      writeFiles(repo, { 'a.txt': 'staged\n' });
      git(repo, 'add', 'a.txt');
      writeFiles(repo, { 'a.txt': 'edited\n', 'new dir/ü\t"x".txt': 'new\n', secret: 's', 'local.json': '{}' });
      rmSync(join(repo, 'b.txt'));
      const index = readFileSync(join(repo, '.git/index'));
      writeFileSync(join(repo, '.git/index.lock'), '');

      const { commit, head, dirty } = await at(repo).snapshot('Now', { untracked: ['local.json', 'secret'] });
      const files = await at(repo).changes(head, commit);
      assert.deepEqual(
        files.map(({ status, path }) => `${status} ${path}`),
        ['modified a.txt', 'deleted b.txt', 'added new dir/ü\t"x".txt'],
      );
      assert.ok(dirty);
      assert.equal(String(await at(repo).fileAt(commit, 'a.txt')), 'edited\n');
      assert.deepEqual(readFileSync(join(repo, '.git/index')), index);
      assert.equal(git(repo, 'stash', 'list'), '');
    });

    it('sees an edit of the same size, made in the instant of the last commit', async () => {
      const repo = repository({ 'a.txt': 'one' });
      git(repo, 'config', 'core.trustctime', 'false');
      const then = 1_700_000_000;
      const backdate = (path) => utimesSync(join(repo, path), then, then);
      backdate('a.txt');
      git(repo, 'update-index', '--refresh');
      writeFiles(repo, { 'a.txt': 'two' });
      ['a.txt', '.git/index'].forEach(backdate);
      assert.ok((await at(repo).snapshot('Now')).dirty);
    });

    it('leaves out paths that are to stay unchanged, whether or not they are tracked', async () => {
      const repo = repository({ 'CLAUDE.md': 'old' });
      writeFiles(repo, { 'CLAUDE.md': 'new', 'AGENTS.md': 'new' });
      const unchanged = ['CLAUDE.md', 'AGENTS.md', 'GEMINI.md'];
      assert.equal((await at(repo).snapshot('Now', { unchanged })).dirty, false);
      assert.equal(await at(repo).commitAll('Work', LIMIT_MS, { unchanged }), false);
    });

    it('is not stopped by a nested repository that has no commit', async () => {
      const repo = repository();
      writeFiles(repo, { 'app/x.txt': 'x', 'z.txt': 'z' });
      git(join(repo, 'app'), 'init', '-q');
      const { commit } = await at(repo).snapshot('Now');
      assert.equal(String(await at(repo).fileAt(commit, 'z.txt')), 'z');
      assert.deepEqual(await at(repo).unsavedRepositories(), ['app']);
    });

    it('can be put back, with modes and links, leaving ignored files alone', async () => {
      const repo = repository({ 'a.txt': 'a', '.gitignore': 'cache\n' });
      writeFiles(repo, { 'run.sh': 'x', cache: 'kept' });
      chmodSync(join(repo, 'run.sh'), 0o755);
      symlinkSync('a.txt', join(repo, 'link'));
      const before = await at(repo).snapshot('Before');
      for (const name of ['run.sh', 'link', 'a.txt']) rmSync(join(repo, name));
      writeFiles(repo, { 'a.txt/inside': 'folder now', 'later.txt': 'later' });

      await at(repo).restoreFiles((await at(repo).snapshot('After')).commit, before.commit);
      assert.equal((await at(repo).snapshot('Again')).tree, before.tree);
      assert.ok(statSync(join(repo, 'run.sh')).mode & 0o100);
      assert.equal(read(repo, 'cache'), 'kept');
    });
  });

  it('counts lines, and tells renames and binary files, whatever the user has configured', async () => {
    const text = 'line\n'.repeat(20);
    const repo = repository({ 'old.txt': text, 'z.txt': 'a\nb\n' });
    for (const setting of ['diff.noprefix true', 'color.ui always', 'diff.renames false', 'diff.external false'])
      git(repo, 'config', ...setting.split(' '));
    const from = git(repo, 'rev-parse', 'HEAD');
    rmSync(join(repo, 'old.txt'));
    const to = commitFiles(repo, { ':new.txt': `${text}more\n`, 'pic.bin': Buffer.from([0, 255]), 'z.txt': 'b\n' });

    assert.deepEqual(await at(repo).changes(from, to), [
      { status: 'renamed', oldPath: 'old.txt', path: ':new.txt', added: 1, removed: 0, binary: false },
      { status: 'added', path: 'pic.bin', added: 0, removed: 0, binary: true },
      { status: 'modified', path: 'z.txt', added: 0, removed: 1, binary: false },
    ]);
    assert.match(await at(repo).patch(from, to), /^--- a\/z\.txt\n\+\+\+ b\/z\.txt\n@@/m);
    assert.deepEqual(await at(repo).fileAt(to, 'pic.bin'), Buffer.from([0, 255]));
    for (const path of ['old.txt', '../z.txt', '*.txt', '.']) assert.equal(await at(repo).fileAt(to, path), undefined);
  });

  describe('a commit', () => {
    const edited = () => {
      const repo = repository();
      writeFiles(repo, { 'a.txt': 'a\n' });
      return repo;
    };

    it('keeps the changes and shows why when a hook refuses it', async () => {
      const repo = edited();
      hook(repo, 'pre-commit', 'echo "lint: a.txt is wrong"; exit 1');
      await assert.rejects(at(repo).commitAll('Work', LIMIT_MS), {
        code: 'commit_refused',
        message: /a\.txt is wrong/,
      });
      hook(repo, 'pre-commit', 'exit 1');
      await assert.rejects(at(repo).commitAll('Work', LIMIT_MS), { code: 'commit_refused' });
      assert.equal(read(repo, 'a.txt'), 'a\n');
      assert.equal(git(repo, 'rev-list', '--count', 'HEAD'), '1');
    });

    it('stops a hook that hangs, with all that it started, and leaves no lock', async () => {
      const repo = edited();
      const pidFile = join(scratch(), 'pid');
      hook(repo, 'pre-commit', `sleep 300 & echo $! > ${pidFile}; wait`);
      await assert.rejects(at(repo).commitAll('Work', 2000), { code: 'commit_refused', message: /within 2s/ });
      const status = `/proc/${read(pidFile).trim()}/status`;
      await until('the end of the hook', () => !existsSync(status) || /State:\s+Z/.test(read(status)), 10_000);
      hook(repo, 'pre-commit', 'true');
      assert.equal(await at(repo).commitAll('Work', LIMIT_MS), true);
    });

    it('stops what a hanging hook started in another process group', async () => {
      const [repo, pidFile, stop] = [edited(), join(scratch(), 'pid'), new AbortController()];
      hook(repo, 'pre-commit', `timeout 300 sh -c 'echo $$ > ${pidFile}; exec sleep 300'`);
      const committing = adapter.at(repo, environment, stop.signal).commitAll('Work', LIMIT_MS);
      await until('the start of the hook', () => existsSync(pidFile) && read(pidFile).endsWith('\n'));
      const sleeper = await identify(Number(read(pidFile)));
      stop.abort();
      await assert.rejects(committing, { name: 'AbortError' });
      assert.ok(await goesWithin(sleeper, 10_000));
    });

    it("does not wait for a hook's daemon, and leaves it running", async () => {
      const [repo, pidFile] = [edited(), join(scratch(), 'pid')];
      hook(repo, 'pre-commit', `sleep 300 & echo $! > ${pidFile}`);
      assert.equal(await at(repo).commitAll('Work', LIMIT_MS), true);
      const daemon = await identify(Number(read(pidFile)));
      assert.ok(daemon);
      process.kill(daemon.pid);
    });

    it("is made in a process group of git's own, which Ctrl+C in a terminal does not reach", async () => {
      const [repo, pidFile] = [edited(), join(scratch(), 'pid')];
      hook(repo, 'pre-commit', `kill -0 -$PPID && echo leader > ${pidFile}`);
      await at(repo).commitAll('Work', LIMIT_MS);
      assert.equal(read(pidFile), 'leader\n');
    });

    it('takes in what a formatting hook mended', async () => {
      const repo = edited();
      hook(repo, 'pre-commit', 'grep -q A a.txt || { echo A > a.txt; exit 1; }');
      await at(repo).commitAll('# not a comment\n\n$(touch x) --amend', LIMIT_MS);
      assert.equal(git(repo, 'show', 'HEAD:a.txt'), 'A');
      assert.equal(git(repo, 'log', '-1', '--format=%B'), '# not a comment\n\n$(touch x) --amend');
    });

    it('is signed if the user signs, on the branch and on the base', async () => {
      const repo = edited();
      const signer =
        'cat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; printf -- "-----BEGIN PGP SIGNATURE-----\\nx\\n"';
      git(repo, 'config', 'commit.gpgSign', 'true');
      git(repo, 'config', 'gpg.program', join(program('sign', signer), 'sign'));
      await at(repo).commitAll('Work', LIMIT_MS);
      const landed = await at(repo).author(await at(repo).treeOf('HEAD'), [], 'Land', LIMIT_MS);
      for (const commit of ['HEAD', landed]) assert.match(git(repo, 'cat-file', 'commit', commit), /^gpgsig /m);

      git(repo, 'config', 'gpg.program', 'false');
      await assert.rejects(at(repo).author(await at(repo).treeOf('HEAD'), [], 'Land', LIMIT_MS), /failed to sign/);
      assert.ok(await at(repo).snapshot('A checkpoint needs no key'));
    });

    it("has Drover's name if the user has none", async () => {
      const repo = edited();
      git(repo, 'config', 'user.useConfigOnly', 'true');
      await at(repo, { ...environment, HOME: scratch() }).commitAll('Work', LIMIT_MS);
      assert.equal(git(repo, 'log', '-1', '--format=%an'), 'Drover');
    });
  });

  describe('moving a branch', () => {
    const prepared = (files = { 'a.txt': 'landed\n' }) => {
      const repo = repository({ 'a.txt': 'a\n', 'b.txt': 'b\n', '.gitignore': '*.local\n' });
      return { repo, from: git(repo, 'rev-parse', 'HEAD'), to: branchWith(repo, 'side', files) };
    };

    it('does nothing if the branch is no longer where it was', async () => {
      const { repo, from, to } = prepared();
      const moved = commitFiles(repo, { 'b.txt': 'theirs\n' });
      assert.equal(await at(repo).moveBranch('trunk', from, to), false);
      git(repo, 'checkout', '-q', '--detach');
      assert.equal(await at(repo).moveBranch('trunk', from, to), false);
      assert.equal(git(repo, 'rev-parse', 'trunk'), moved);
    });

    for (const [what, incoming, own] of [
      ['an edit', 'a.txt', 'a.txt'],
      ['an untracked file', 'new.txt', 'new.txt'],
      ['an ignored file', 'x.local', 'x.local'],
      ['a file where a folder is to be', 'docs/x.md', 'docs'],
      ['a folder where a file is to be', 'docs', 'docs/x.md'],
    ]) {
      it(`refuses to write over ${what}, and names it`, async () => {
        const { repo, from, to } = prepared({ [incoming]: 'landed\n' });
        git(repo, 'config', 'merge.autoStash', 'true');
        writeFiles(repo, { [own]: 'mine\r\n' });
        await assert.rejects(at(repo).moveBranch('trunk', from, to), {
          code: 'checkout_dirty',
          data: { files: [own] },
        });
        assert.equal(read(repo, own), 'mine\r\n');
        assert.equal(git(repo, 'rev-parse', 'trunk'), from);
      });
    }

    it('refuses while the user is rebasing that branch', async () => {
      const { repo, to } = prepared();
      const from = commitFiles(repo, { 'a.txt': 'conflicts\n' });
      assert.throws(() => execFileSync('git', ['rebase', 'side'], { cwd: repo, env: environment, stdio: 'pipe' }));
      await assert.rejects(at(repo).moveBranch('trunk', from, to), { code: 'checkout_busy', message: /rebase/ });
    });
  });

  it('copies local files, but never through a link that leads out of the worktree', async () => {
    const repo = repository({ '.gitignore': '.env*\nconf/\n', '.worktreeinclude': '*.key\nnotes.txt\n' });
    writeFiles(repo, {
      '.env': '1',
      '.env.test': '2',
      'conf/a.json': '3',
      'conf/b.key': '4',
      'notes.txt': 'not ignored',
    });
    const [plain, linked, outside] = [scratch(), scratch(), scratch()];
    assert.deepEqual(await at(repo).copyLocalFiles(plain, ['.env*', 'absent']), ['.env', '.env.test', 'conf/b.key']);
    symlinkSync(outside, join(linked, 'conf'));
    assert.deepEqual(await at(repo).copyLocalFiles(linked, ['conf']), []);
    assert.ok(!existsSync(join(outside, 'a.json')));
    await assert.rejects(at(repo).copyLocalFiles(plain, ['../x']), { code: 'invalid_copy' });
  });
});
