import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { git } from '../support/scratch';
import { dismissUsers, gate, shell, user } from './drover';

describe('the drover command, on work that has stopped', function () {
  this.timeout(240_000);
  afterEach(dismissUsers);

  it('checks a failed task again, shows why it fails, and starts nothing else', async () => {
    const { drover, ok, run, json } = user();
    const sow = shell('Sow', 'touch seed', { check: 'echo no water; test -e water' });
    const [id, queued] = await run({ tasks: [sow, shell('Reap', 'exit 1')] });
    await ok('retry', queued);
    assert.match(await ok('report'), /drover send .*drover check .*drover retry /);

    const failed = await drover('check', id, '--json');
    assert.deepEqual([failed.code, JSON.parse(failed.out).state], [1, 'failed']);
    assert.match(failed.err, /^no water\s+The check failed: /m);
    writeFileSync(join(JSON.parse(failed.out).worktree, 'water'), '');
    assert.match(await ok('check', id), /review .*2 files.*check passed/);

    const changed = await drover('check', id, '--command', 'false');
    assert.equal(changed.code, 1);
    assert.match(changed.out, /review .*check failed/);
    assert.equal((await drover('check', id, '--command', ' ')).code, 2);
    assert.equal((await json('show', queued)).state, 'queued');
  });

  it('leaves a check running at Ctrl+C, for the next host to take up', async () => {
    const { start, ok, run, json } = user();
    const [id] = await run(shell('Sow', 'touch seed', { check: 'false' }));
    const { wait, open } = gate();
    const checking = start(['check', id, '--command', wait]);
    await checking.prints(/Checking/);
    checking.kill('SIGINT');
    const { code, err } = await checking.ended;
    assert.equal(code, 130);
    assert.match(err, /Detached/);
    open();
    await ok('serve', '--until-empty');
    const { state, check } = await json('show', id);
    assert.deepEqual([state, check], ['review', 'passed']);
  });

  it('names conflicts, markers and a stale check wherever it shows a task, and lands markers only if told to', async () => {
    const { drover, ok, file, json, repo } = user();
    const tasks = [
      shell('Marked', "echo '<<<<<<< ours' > a.txt", { check: 'true' }),
      shell('Clean', 'echo b > a.txt', { check: 'true' }),
    ];
    const said = await ok('run', file({ tasks }));
    assert.match(said, /Marked: in review, but not ready: conflict markers in a\.txt/);
    assert.match(said, /Marked\n {2}Conflict markers in a\.txt\.\n {2}Conflicts with Clean in a\.txt\./);

    const [clean, marked] = (await json('list')).sort((a, b) => a.title.localeCompare(b.title));
    writeFileSync(join(clean.worktree, 'a.txt'), 'by hand\n');
    const listed = await ok('list');
    assert.match(listed, /Marked \(conflict markers in a\.txt, .*conflicts with Clean/);
    assert.match(listed, /Clean \(.*check stale/);
    assert.match(await ok('show', marked.id), /Look first\n {2}Conflict markers in a\.txt/);
    assert.match(await ok('timeline', marked.id), /state +In review, but not ready/);
    assert.match(await ok('diff', clean.id, '--stat'), /changed since its check ran\.\nConflicts with Marked/);

    const refused = await drover('land', marked.id);
    assert.equal(refused.code, 1);
    assert.match(refused.err, /--allow-markers/);
    await ok('land', marked.id, '--allow-markers');
    assert.equal(readFileSync(join(repo, 'a.txt'), 'utf8'), '<<<<<<< ours\n');
  });

  it('takes in a merge made by hand when it lists only finished tasks', async () => {
    const { run, json, repo } = user();
    const [id] = await run(shell('Sow', 'touch seed'));
    git(repo, 'merge', '--no-edit', (await json('show', id)).branch);
    assert.equal((await json('list', '--state', 'done'))[0]?.id, id);
  });
});
