import assert from 'node:assert/strict';
import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { turn } from '../support/model';
import { commitFiles, git, repository, scratch, writeFiles } from '../support/scratch';
import { commands, describeSandbox } from './sandbox/fixture';

describeSandbox('git for a sandboxed task', ({ start }) => {
  const landed = async (drover, id, options = {}) => {
    const [{ outcome, detail }] = await drover.api.land({ tasks: [id], ...options });
    assert.equal(outcome, 'landed', detail);
  };

  it('has status, add, stash, commit and repositories of its own, in what is still a linked worktree', async () => {
    const drover = await start();
    const id = await drover.add(
      commands(
        [
          '[ -z "$(git status --porcelain)" ] && echo one > a.txt && git add -A && git stash -q && git tag private',
          'git stash pop -q && git commit -qm Draft',
          'git commit -q --amend -m One && git checkout -qb side && echo two > b.txt && git add -A && git commit -qm Two',
          'cd "$(mktemp -d)" && git init -q && git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m x',
          'echo three > c.txt',
        ],
        { title: 'Three', check: '[ -z "$(git status --porcelain)" ] && git log -1 --format=%s | grep Three' },
      ),
    );
    const { branch, worktree } = await drover.reach(id, 'review');
    assert.equal(git(drover.repo, 'log', '--format=%s', branch), 'Three\nTwo\nOne\nStart');
    assert.deepEqual([git(worktree, 'status', '--porcelain'), git(worktree, 'branch', '--show-current')], ['', branch]);
    assert.equal(git(drover.repo, 'for-each-ref', 'refs/tags', 'refs/stash', 'refs/heads/side'), '');
    await landed(drover, id);
    assert.deepEqual(readdirSync(join(drover.home, 'worktrees')), []);
    git(drover.repo, 'fsck', '--strict');
  });

  it('resolves a conflict that landing finds, and is checked inside again', async () => {
    const resolve =
      'git status --porcelain | grep "^UU" && echo both > README.md && git add -A && git commit -q --no-edit';
    const script = (request) =>
      turn({ shell: request.prompts.length > 1 ? resolve : 'echo ours > README.md' }, 'Done.')(request);
    const drover = await start({ script });
    const id = await drover.add({ prompt: 'Edit', sandbox: true, check: `[ ! -e ${drover.repo}/README.md ]` });
    await drover.reach(id, 'review');
    commitFiles(drover.repo, { 'README.md': 'theirs\n' });
    assert.equal((await drover.api.land({ tasks: [id] }))[0].outcome, 'returned');
    await drover.reach(id, 'review');
    commitFiles(drover.repo, { 'later.txt': 'later\n' });
    await landed(drover, id, { strategy: 'merge' });
    assert.equal(readFileSync(join(drover.repo, 'README.md'), 'utf8'), 'both\n');
  });

  it('runs commit hooks inside, and outside runs none of the task’s hooks, filters or nested settings', async () => {
    const marks = scratch('marks');
    const marking = (name) => `touch ${marks}/${name} 2> /dev/null`;
    const repo = repository({ 'filter.sh': 'tr a-z A-Z\n', '.gitattributes': '*.up filter=up\n', 'a.up': 'A\n' });
    const remote = scratch('remote');
    git(remote, 'init', '-q', '--bare');
    git(repo, 'remote', 'add', 'origin', remote);
    git(repo, 'config', 'core.hooksPath', 'hooks');
    git(repo, 'config', 'filter.up.clean', 'sh filter.sh');
    const drover = await start({ repo });
    const hooks = [
      'pre-commit',
      'commit-msg',
      'post-commit',
      'post-merge',
      'post-checkout',
      'pre-push',
      'reference-transaction',
      'post-index-change',
    ];
    // Git outside cannot see the marks either, so what it ran would show in the worktree.
    const nested = `echo ran > $PWD/nested-ran; ${marking('nested')}; cat`;
    const id = await drover.add(
      commands(
        [
          `mkdir hooks; for name in ${hooks.join(' ')}; do printf '#!/bin/sh\\n${marking('hook')}\\ntrue\\n' > hooks/$name; done`,
          `echo 'echo Checked-inside >> "$1"' >> hooks/commit-msg; chmod +x hooks/*`,
          `echo '${marking('filter')}; echo tasks' > filter.sh; echo lower > a.up`,
          'git init -q nested && cd nested && echo "* filter=x" > .gitattributes && echo a > a && git add -A && ' +
            'git -c user.name=A -c user.email=a@example.com commit -qm x && cd .. && git add nested && git commit -qm Nested',
          `git -C nested config filter.x.clean "${nested}"; git -C nested config core.fsmonitor "${nested}"; echo b > nested/a`,
          '[ ! -e nested-ran ] && git rm -qf --cached nested; mv nested/.git "$TMPDIR"; rm -rf nested; [ ! -e nested-ran ]',
        ],
        { land: { when: 'auto', push: true } },
      ),
    );
    const task = await drover.reach(id, 'review');
    assert.match(git(repo, 'log', '-1', '--format=%B', task.branch), /Checked-inside/);
    assert.equal(git(repo, 'show', `${task.branch}:a.up`), 'LOWER');
    assert.deepEqual(task.runsElsewhere.toSorted(), ['filter.sh', ...hooks.map((name) => `hooks/${name}`)].toSorted());
    assert.equal((await drover.api.report({})).tasks[0].outcome, 'flagged');

    assert.equal((await drover.api.landingPreview({ task: id })).push, false);

    const follower = await drover.add({ after: id, steps: [{ run: 'git checkout -q trunk -- filter.sh' }] });
    assert.equal((await drover.reach(follower, 'review')).sandboxed, true);
    assert.deepEqual([(await drover.get(id)).state, readdirSync(marks)], ['review', []]);
    writeFiles(task.worktree, { 'filter.sh': 'tr a-z A-Z\n' });
    await landed(drover, id, { push: true });
    assert.deepEqual([git(remote, 'rev-parse', 'trunk'), readdirSync(marks)], [git(repo, 'rev-parse', 'trunk'), []]);
  });

  it('merges its base in with the checkout’s copy of a merge driver', async () => {
    const repo = repository({
      'merge.sh': 'echo users > "$1"\n',
      '.gitattributes': 'list merge=own\n',
      list: 'start\n',
    });
    git(repo, 'config', 'merge.own.driver', 'sh merge.sh %A');
    const drover = await start({ repo });
    const id = await drover.add(commands(`echo ours > list; echo 'echo tasks > "$1"' > merge.sh`));
    assert.deepEqual((await drover.reach(id, 'review')).runsElsewhere, ['merge.sh']);
    commitFiles(repo, { list: 'theirs\n' });
    await landed(drover, id);
    assert.equal(git(repo, 'show', 'trunk:list'), 'users');
  });

  it('shows git outside none of the user’s other files, and stores nothing unfiltered for that', async () => {
    const [repo, keys] = [repository({ '.gitattributes': '*.secret filter=lock\n' }), scratch('keys')];
    writeFiles(keys, { key: 'locked' });
    git(repo, 'config', 'filter.lock.clean', `cat ${keys}/key`);
    const drover = await start({ repo });
    const { detail, branch } = await drover.reach(await drover.add(commands('echo plain > a.secret')), 'failed');
    assert.match(detail, /key: No such file/);
    assert.equal(git(repo, 'ls-tree', '--name-only', branch), '.gitattributes');
  });

  it('is refused its commit by the user’s own hook, and has it signed outside', async () => {
    const repo = repository();
    const signer = join(scratch('signer'), 'sign');
    const signing = `cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n'`;
    writeFiles('/', { [signer]: `#!/bin/sh\n${signing}\n` });
    writeFiles(repo, { '.git/hooks/pre-commit': '#!/bin/sh\n! git diff --cached --name-only | grep bad\n' });
    for (const path of [signer, join(repo, '.git/hooks/pre-commit')]) chmodSync(path, 0o755);
    git(repo, 'config', 'commit.gpgSign', 'true');
    git(repo, 'config', 'gpg.program', signer);
    const drover = await start({ repo });
    const [good, bad] = await drover.submit([commands('touch good'), commands('touch bad')]);
    assert.match(git(repo, 'cat-file', 'commit', (await drover.reach(good, 'review')).branch), /gpgsig/);
    assert.match((await drover.reach(bad, 'failed')).detail, /refused the commit[^]*bad/);
  });

  it('takes no malformed commit, keeps the files, and says so', async () => {
    const drover = await start();
    const tree = `$(printf '040000 tree %s\\t.git\\n' $(git rev-parse HEAD^{tree}) | git mktree)`;
    const id = await drover.add(
      commands(`echo kept > a.txt; git update-ref HEAD $(git commit-tree -p HEAD -m Bad ${tree})`),
    );
    const { branch, caveats } = await drover.reach(id, 'review');
    assert.match(caveats[0], /were not taken/);
    assert.equal(git(drover.repo, 'ls-tree', '--name-only', branch), 'README.md\na.txt');
    git(drover.repo, 'fsck', '--strict');
  });

  it('reads its submodules, and has none fetched from an address that another task wrote', async () => {
    const [repo, library, other] = [repository(), repository({ 'lib.txt': 'lib' }), repository()];
    git(repo, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', library, 'lib');
    git(repo, 'commit', '-qm', 'Add a library');
    const env = { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'protocol.file.allow', GIT_CONFIG_VALUE_0: 'always' };
    const drover = await start({ repo, env });
    const adding = `printf '[submodule "x"]\\npath = x\\nurl = ${other}\\n' >> .gitmodules; mkdir x; git update-index --add --cacheinfo 160000,${git(other, 'rev-parse', 'HEAD')},x; git commit -qam Another`;
    const id = await drover.add(commands(['cat lib/lib.txt && git status', adding, 'echo edit > lib/lib.txt']));
    assert.deepEqual((await drover.reach(id, 'review')).runsElsewhere, ['.gitmodules']);
    assert.equal((await drover.api.land({ tasks: [id] }))[0].code, 'unsaved_repository');
    const { worktree } = await drover.reach(await drover.add({ after: id, steps: [{ run: 'touch a' }] }), 'review');
    assert.equal(existsSync(join(worktree, 'x/README.md')), false);
  });
});
