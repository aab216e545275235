import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { builtCommand } from '../cli/drover';
import { withGh, withRemote } from '../git/repositories';
import { bubblewrap } from '../support/bubblewrap';
import { commitFiles, git, repository, scratch, writeFiles } from '../support/scratch';
import { commands, describeSandbox } from './sandbox/fixture';

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const largeFilesIn = (gitDir) =>
  readdirSync(join(gitDir, 'lfs/objects'), { recursive: true })
    .map((path) => basename(path))
    .filter((name) => name.length === 64)
    .sort();

function hook(repo, name, script) {
  writeFiles(repo, { [`.git/hooks/${name}`]: `#!/bin/sh\n${script}\n` });
  chmodSync(join(repo, '.git/hooks', name), 0o755);
}

describeSandbox('a sandboxed task’s repositories', ({ start }) => {
  it('reads and stores LFS files, and a pull request pushes every version of them with no hook', async () => {
    const repo = repository({ '.gitattributes': '*.bin filter=lfs diff=lfs merge=lfs -text\n' });
    git(repo, 'lfs', 'install', '--local');
    commitFiles(repo, { 'a.bin': 'first\n' });
    withRemote(repo);
    const remote = git(repo, 'remote', 'get-url', 'hub');
    const mark = join(scratch('marks'), 'hook');
    hook(repo, 'pre-push', `touch ${mark}`);
    const drover = await start({ repo });
    const forged = `$(git rev-parse --git-dir)/lfs/objects/00/00`;
    const id = await drover.add(
      commands([
        'echo edited > a.bin && git checkout a.bin && grep first a.bin',
        `mkdir -p ${forged} && echo forged > ${forged}/${'0'.repeat(64)}`,
        'for text in second third; do echo $text > a.bin && git commit -qam $text; done',
        'echo unstaged > b.bin',
      ]),
    );
    const { branch } = await drover.reach(id, 'review');
    await drover.api.createPullRequest({ task: id, environment: withGh(drover) });
    assert.deepEqual([git(remote, 'rev-parse', branch), existsSync(mark)], [git(repo, 'rev-parse', branch), false]);
    assert.deepEqual(largeFilesIn(remote), ['first\n', 'second\n', 'third\n', 'unstaged\n'].map(sha256).sort());
    assert.ok(!largeFilesIn(join(repo, '.git')).includes('0'.repeat(64)));

    assert.equal((await drover.api.land({ tasks: [id] }))[0].outcome, 'landed');
    assert.equal(
      readFileSync(join(repo, 'a.bin'), 'utf8') + readFileSync(join(repo, 'b.bin'), 'utf8'),
      'third\nunstaged\n',
    );
  });

  it('commits in each of two, and follows one that is moved', async () => {
    const [drover, other] = [await start(), repository()];
    const each = (command) => `for repo in ../*/; do (cd "$repo" && ${command}) || exit 1; done`;
    const id = await drover.add(
      commands(each('echo x > a.txt && git add -A && git commit -qm Inside'), {
        repos: ['.', other],
        check: each('git log --format=%s | grep Start'),
      }),
    );
    await drover.reach(id, 'review');
    const to = join(scratch('moved'), 'repo');
    renameSync(other, to);
    await drover.api.relocateRepository({ from: other, to });
    // The base has moved on, so the check runs again, on objects in their new place.
    commitFiles(to, { 'b.txt': '' });
    const [{ outcome, detail }] = await drover.api.land({ tasks: [id], strategy: 'merge' });
    assert.equal(outcome, 'landed', detail);
    for (const repo of [drover.repo, to]) assert.match(git(repo, 'log', '--format=%s'), /^Inside$/m);
  });

  it('says why a hook finds none of the user’s files, and has the user’s hooks and settings as they now are', async () => {
    const drover = await start();
    const { repo } = drover;
    hook(repo, 'pre-commit', '~/bin/lint');
    const id = await drover.add(commands('git config user.name > name.txt'));
    assert.match((await drover.reach(id, 'failed')).detail, /not found\s+Hooks run in the sandbox.*"read"/);

    rmSync(join(repo, '.git/hooks/pre-commit'));
    hook(repo, 'commit-msg', 'echo "By $(git config user.name)" >> "$1"');
    git(repo, 'config', 'user.name', 'Renamed');
    await drover.api.retry({ task: id });
    const { branch } = await drover.reach(id, 'review');
    assert.match(git(repo, 'log', '-1', '--format=%B', branch), /By Renamed/);
  });

  it('is refused for an adopted worktree, for Codex with ask, with no bubblewrap and with no user namespaces', async () => {
    const drover = await start();
    const { repo, env } = drover;
    const adopt = join(scratch('theirs'), 'work');
    git(repo, 'worktree', 'add', '-q', adopt);
    await assert.rejects(
      drover.api.newSession({ folder: repo, adopt, options: { sandbox: true } }),
      /out of your own worktrees/,
    );
    await assert.rejects(
      drover.add({ prompt: 'a', agent: 'codex', permissions: 'ask', sandbox: true }),
      /Codex asks only/,
    );
    assert.deepEqual(await drover.api.list({}), []);

    const file = join(scratch('tasks'), 'a.yaml');
    writeFiles('/', { [file]: JSON.stringify(commands('true')) });
    const runWith = (limits, PATH) =>
      promisify(execFile)(
        bubblewrap,
        ['--dev-bind', '/', '/', '--unshare-user', ...limits, process.execPath, builtCommand(), 'run', file],
        {
          cwd: repo,
          env: { ...env, PATH, DROVER_HOME: scratch('state') },
        },
      );
    const hidden = existsSync('/usr/bin/bwrap') ? ['--ro-bind', '/dev/null', '/usr/bin/bwrap'] : [];
    await assert.rejects(runWith(hidden, '/usr/bin'), { code: 1, stderr: /not installed.*apt-get.*sandbox: false/ });
    await assert.rejects(runWith(['--disable-userns'], env.PATH), {
      code: 1,
      stderr: /could not make one.*user namespaces.*sandbox: false/,
    });
  });
});
