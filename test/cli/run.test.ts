import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { git, scratch } from '../support/scratch';
import { until } from '../support/until';
import { asking, dismissUsers, gate, jsonLines, readLog, shell, typesOf, user } from './drover';

describe('drover run', () => {
  afterEach(dismissUsers);

  it('prints each event as JSON, exits with 0, and leaves the work on a branch', async () => {
    const { drover, file, json, repo } = user();
    const { code, out, err } = await drover('run', file(shell('Write', 'echo hello > a.txt')), '--json');
    assert.deepEqual([code, err], [0, '']);
    assert.deepEqual(typesOf(out), ['task.queued', 'task.started', 'step.started', 'step.completed', 'task.completed']);
    const [task] = await json('list');
    for (const { at, task: id } of jsonLines(out)) assert.deepEqual([new Date(at).toISOString(), id], [at, task.id]);
    assert.deepEqual([task.title, task.state, task.reason, task.attempts], ['Write', 'review', null, 1]);
    assert.equal(git(repo, 'show', `${task.branch}:a.txt`), 'hello');
    assert.equal(git(repo, 'status', '--porcelain'), '');
  });

  it('exits with 1, and does not wait, when a follower cannot start', async () => {
    const { drover, file } = user();
    const tasks = [
      shell('First', 'exit 3', { id: 'a' }),
      shell('Second', 'true', { id: 'b', after: 'a' }),
      shell('Third', 'true', { after: 'b' }),
    ];
    const { code, out } = await drover('run', file({ tasks }));
    assert.equal(code, 1);
    assert.match(out, /First: failed: /);
    assert.match(out, /queued .* Second \(.*First/);
  });

  it('exits with 2 for a bad file, says where, and queues nothing', async () => {
    const { drover, file, json } = user();
    for (const [path, message] of [
      [file('title: A\npromt: Do it\n'), /tasks\.yaml:2:1: promt: .*"prompt"/],
      [file(Buffer.from('prompt: caf\xe9', 'latin1')), /tasks\.yaml:1: .*UTF-8/],
      ['absent.yaml', /Cannot read absent\.yaml: there is no such file/],
      ['.', /it is a folder/],
      ['/dev/zero', /larger than 5 MB/],
    ]) {
      const { code, out, err } = await drover('run', path, '--json');
      assert.deepEqual([code, out], [2, '']);
      assert.match(err, message);
    }
    assert.deepEqual(await json('list'), []);
  });

  it('reads UTF-16 from standard input', async () => {
    const { start, json } = user();
    const input = Buffer.from('\ufefftitle: Grüße\r\nsteps:\r\n  - run: "true"\r\n', 'utf16le');
    assert.equal((await start(['run', '-'], { input }).ended).code, 0);
    assert.equal((await json('list'))[0].title, 'Grüße');
  });

  it('says so when it is not in a repository', async () => {
    const { start, file } = user();
    const { code, err } = await start(['run', file(shell('A', 'true'))], { cwd: scratch() }).ended;
    assert.equal(code, 1);
    assert.match(err, /not in a git checkout/);
  });

  it('runs no more at once than --concurrency', async () => {
    const { ok, file } = user();
    const tasks = ['A', 'B', 'C'].map((title) => shell(title, 'true'));
    const types = typesOf(await ok('run', file({ tasks }), '--concurrency', '1', '--json'));
    const lives = types.filter((type) => /task\.(started|completed)/.test(type));
    assert.deepEqual(lives, Array(3).fill(['task.started', 'task.completed']).flat());
  });

  it('goes on serving when nobody reads its pipe, and later prints each event once and in order', async () => {
    const { start, file, home } = user();
    const serve = start(['serve', '--json']);
    await until('it to host', () => readLog(home).includes('Hosting'));
    serve.stdout.pause();
    // Each question's event is some 35 kB, so together they overfill the pipe.
    const options = Array.from({ length: 7 }, (_, index) => `${index} ${'x'.repeat(2500)}`);
    const tasks = Array.from({ length: 16 }, (_, index) => shell(`Ask ${index}`, asking('Which?', options)));
    const run = start(['run', file({ tasks }), '--json']);
    await until('every question', () => run.out.match(/"question.asked"/g)?.length === tasks.length);
    const { out } = run;
    assert.ok(out.length > 500_000 && serve.out.length < 100_000, `${out.length} and ${serve.out.length}`);

    serve.stdout.resume();
    await until('the rest', () => serve.out.length >= out.length);
    assert.equal(serve.out.slice(0, out.length), out);
  });

  it('waits through a question that another command answers', async () => {
    const { start, drover, ok, file, json, repo } = user();
    const run = start(['run', file(shell('Paint', asking('Which colour?', ['Red', 'Sky blue'])))]);
    const [, id] = await run.prints(/Which colour\?\n {2}- Red\n {2}- Sky blue\n[^]*drover answer (\w+) TEXT/);
    const [{ task, ...question }] = await json('questions');
    const expected = { id, kind: 'question', text: 'Which colour?', options: ['Red', 'Sky blue'] };
    assert.deepEqual(question, { ...question, ...expected });
    assert.match(await ok('questions'), /Paint .*\n {2}Which colour\?/);

    await ok('answer', id, 'Sky', 'blue');
    assert.equal((await run.ended).code, 0);
    assert.equal(git(repo, 'show', `${(await json('show', task)).branch}:answer.txt`), 'Sky blue');
    const again = await drover('answer', id, 'Red');
    assert.deepEqual([again.code, /answered already/.test(again.err)], [1, true]);
  });

  it('follows a task until it has landed by itself', async () => {
    const { ok, file, repo } = user();
    const out = await ok('run', file(shell('A', 'echo 1 > a.txt', { land: 'auto', check: 'test -e a.txt' })), '--json');
    assert.equal(typesOf(out).at(-1), 'task.landed');
    assert.equal(readFileSync(join(repo, 'a.txt'), 'utf8'), '1\n');
  });

  it('detaches at Ctrl+C, and `serve` finishes the task without running its step again', async () => {
    const { start, ok, file, json, repo } = user();
    const { wait, open } = gate();
    const run = start(['run', file(shell('Long', [`echo once >> a.txt; ${wait}`, 'echo next >> a.txt']))]);
    await run.prints(/step 1 of 2/);
    run.kill('SIGINT');
    const { code, err } = await run.ended;
    assert.deepEqual([code, /^Detached/.test(err)], [130, true]);

    open();
    assert.match(await ok('serve', '--until-empty'), /Long: ready for review/);
    assert.equal(git(repo, 'show', `${(await json('list'))[0].branch}:a.txt`), 'once\nnext');
  });

  it('ends with 1 when its task is cancelled from elsewhere', async () => {
    const { start, ok, file } = user();
    const run = start(['run', file(shell('Long', gate().wait))]);
    const [, id] = await run.prints(/ (\w+) Long: started/);
    assert.match(await ok('cancel', id.slice(0, 3)), /cancelled/);
    assert.equal((await run.ended).code, 1);
  });
});

describe('drover serve', () => {
  afterEach(dismissUsers);

  it('exits with 0 when it is asked to stop', async () => {
    const serve = user().start(['serve']);
    await serve.prints(/Keeping the queue moving/);
    serve.kill('SIGTERM');
    assert.equal((await serve.ended).code, 0);
  });

  it('can be started detached, and then empties the queue and goes', async () => {
    const { ok, run, json, home, drover, file } = user();
    const flag = join(scratch(), 'flag');
    const [id] = await run(shell('Second time lucky', `test -e ${flag} || { touch ${flag}; exit 1; }`));
    assert.match((await drover('retry', id)).err, /Nothing is starting queued tasks.*drover serve/);
    assert.equal((await drover('run', file('nonsense: 1'))).code, 2);
    assert.match(await ok('list'), /queued/);

    await ok('serve', '--detach', '--until-empty');
    const pids = [...readLog(home).matchAll(/\[(\d+)\] info/g)].map(([, pid]) => Number(pid));
    await until('it to go', () => !pids.some(isAlive));
    const { state, attempts } = await json('show', id);
    assert.deepEqual([state, attempts], ['done', 2]);
  });
});

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
