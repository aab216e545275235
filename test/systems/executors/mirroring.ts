import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { commitFiles, git, scratch, writeFiles } from '../../support/scratch';
import { commands, eventually } from './fixture';

const sha = (content) => createHash('sha256').update(content).digest('hex');
const ASK = `[ -n "$DROVER_ANSWER" ] || echo '{"status":"need_input","question":"Go on?"}'`;

export function mirroring(far) {
  const onBox = (run, fields) => commands(run, { executor: 'box', ...fields });

  it('carries deletions, modes, links, binary files and nested repositories both ways', async () => {
    const files = { 'gone.txt': 'a', 'yours.txt': 'b', 'run.sh': 'c', '.gitignore': '*.log\n', folder: 'a file' };
    const drover = await far.start({ files });
    const change = `rm gone.txt folder; mkdir folder; echo x > 'folder/é "q".txt'; chmod +x run.sh; ln -s run.sh link
      head -c 3000000 /dev/urandom > blob; sha256sum < blob; touch there.log; git init -q inner; touch inner/file`;
    const look = 'test ! -e yours.txt && test -x mine.bin && readlink my-link && sha256sum < mine.bin && ls *.log';
    const id = await drover.add(onBox([change, ASK, look]));
    const { worktree, results } = await drover.reach(id, 'waiting');

    const names = ['.git', '.gitignore', 'blob', 'folder', 'inner', 'link', 'run.sh', 'yours.txt'];
    assert.deepEqual(readdirSync(worktree), names);
    assert.deepEqual(
      ['folder', 'inner'].map((name) => readdirSync(join(worktree, name))),
      [['é "q".txt'], ['file']],
    );
    assert.deepEqual(
      [readlinkSync(join(worktree, 'link')), statSync(join(worktree, 'run.sh')).mode & 0o100],
      ['run.sh', 0o100],
    );
    assert.ok(results[0].output.startsWith(sha(readFileSync(join(worktree, 'blob')))));

    const mine = randomBytes(2_000_000);
    writeFiles(worktree, { 'mine.bin': mine, 'here.log': '' });
    chmodSync(join(worktree, 'mine.bin'), 0o755);
    symlinkSync('/nowhere', join(worktree, 'my-link'));
    rmSync(join(worktree, 'yours.txt'));
    await drover.answer(id, 'yes');
    assert.equal((await drover.reach(id, 'review')).results[2].output, `/nowhere\n${sha(mine)}  -\nthere.log`);
  });

  it('keeps both when both sides have changed a file, and says so', async () => {
    const lines = (first, last) => `${first}\n2\n3\n4\n5\n${last}\n`;
    const drover = await far.start({ files: { 'apart.txt': lines(1, 6), 'same.txt': 'old\n', 'art.bin': '\0old' } });
    const [gate, trace] = [far.gate(), far.trace()];
    const edit = `sed -i s/6/its/ apart.txt; echo its > same.txt; printf '\\0its' > art.bin`;
    const id = await drover.add(
      onBox(`${edit}; ${trace.add('edited')}; ${gate.wait}`, { check: 'grep yours apart.txt' }),
    );
    await eventually('its edits', () => trace.lines().length > 0);
    writeFiles((await drover.get(id)).worktree, {
      'apart.txt': lines('yours', 6),
      'same.txt': 'yours\n',
      'art.bin': '\0yours',
    });
    gate.open();

    const task = await drover.reach(id, 'review');
    assert.equal(await drover.read(id, 'apart.txt'), lines('yours', 'its'));
    assert.match(await drover.read(id, 'same.txt'), /^<{7}.*\nyours\n={7}\nits\n>{7}/);
    assert.deepEqual([task.markers, task.check], [['same.txt'], 'passed']);
    const [, yours, its] = /both changed art.bin, same.txt\..* as (\S+), .* as (\S+)\.$/m.exec(await drover.notes(id));
    assert.deepEqual(
      [yours, its].map((ref) => git(drover.repo, 'show', `${ref}:art.bin`)),
      ['\0yours', '\0its'],
    );
  });

  it('gives it history, tags, copies and setup, runs the hooks there, and sends the repository once', async () => {
    const config = 'copy: [.env]\nsetup: mkdir packages && touch packages/one\n';
    const files = { '.drover/config.yaml': config, '.gitignore': '.env\npackages\n', 'big.bin': randomBytes(2e6) };
    const drover = await far.start({ files });
    const outside = join(scratch(), 'ran-here');
    git(drover.repo, 'tag', '-am', 'One', 'v1');
    commitFiles(drover.repo, { 'two.txt': '' });
    writeFiles(drover.repo, {
      '.env': 'KEY=1\n',
      '.git/hooks/pre-commit': `#!/bin/sh\ntouch ${outside} 2> /dev/null\ntest -f packages/one && echo "$HOME" > hooked.txt\n`,
    });
    chmodSync(join(drover.repo, '.git/hooks/pre-commit'), 0o755);

    const look = 'cat .env; ls packages; git describe --abbrev=0; git log --oneline trunk | wc -l; touch made';
    const task = await drover.reach(await drover.add(onBox(look)), 'review');
    assert.equal(task.results[0].output, 'KEY=1\none\nv1\n2');
    assert.equal(git(drover.repo, 'show', `${task.branch}:hooked.txt`), far.host.home);
    assert.deepEqual([existsSync(outside), existsSync(join(task.worktree, 'packages'))], [false, false]);

    const packs = 'ls "$(git rev-parse --git-common-dir)"/objects/pack/*.pack | wc -l';
    rmSync(join(drover.repo, '.git/hooks/pre-commit'));
    commitFiles(drover.repo, { 'three.txt': '' });
    assert.equal((await drover.reach(await drover.add(onBox(packs)), 'done')).results[0].output, '1');
  });

  it('checks there at landing, with the base merged in, alone and in a batch', async () => {
    const drover = await far.start();
    const trace = far.trace();
    const check = trace.add('"$(echo *.txt)"');
    const ids = await drover.submit(['a', 'b', 'c'].map((name) => onBox(`touch ${name}.txt`, { check })));
    for (const id of ids) await drover.reach(id, 'review');
    commitFiles(drover.repo, { 'base.txt': '' });
    await drover.api.land({ tasks: [ids[0]] });
    await drover.api.land({ tasks: ids.slice(1) });
    for (const id of ids) await drover.reach(id, 'done');
    assert.deepEqual([trace.lines()[3], trace.lines().at(-1)], ['a.txt base.txt', 'a.txt b.txt base.txt c.txt']);
  });
}
