import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../support/until';
import { dismissUsers, gate, readLog, shell, typesOf, user } from './drover';

const stateOf = (pid) => execFileSync('ps', ['-o', 'state=', '-p', `${pid}`], { encoding: 'utf8' }).trim();

describe('the drover command, in trouble', function () {
  this.timeout(120_000);
  afterEach(dismissUsers);

  it('runs a file whose tasks share a default that, once for each, is more than a connection holds', async () => {
    const { drover, file } = user();
    const tasks = Array.from({ length: 100 }, (_, number) => ({ title: `t${number}`, steps: [{ run: 'true' }] }));
    const { out } = await drover('run', file({ defaults: { draft: true, check: `true ${'x'.repeat(1e6)}` }, tasks }));
    assert.equal(out.match(/ draft /g).length, 100);
  });

  it('takes over from a host that is killed, and prints each event once', async () => {
    const { start, file, home } = user();
    const { wait, open } = gate();
    const serve = start(['serve', '--json']);
    await until('the engine', () => readLog(home).includes(`[${serve.pid}] info Hosting`));
    const run = start(['run', file(shell('Long', wait)), '--json']);
    await Promise.all([run.prints(/step\.started/), serve.prints(/step\.started/)]);
    serve.kill('SIGKILL');
    open();
    const { code, out } = await run.ended;
    assert.equal(code, 0);
    assert.deepEqual(typesOf(out), ['task.queued', 'task.started', 'step.started', 'step.completed', 'task.completed']);
    assert.ok(readLog(home).includes(`[${run.pid}] info Hosting`));
  });

  it('hands the engine over at Ctrl+Z, and catches up when it is continued', async () => {
    const { start, ok, file } = user();
    const { wait, open } = gate();
    const run = start(['run', file(shell('Long', wait)), '--json']);
    await run.prints(/step\.started/);
    run.kill('SIGTSTP');
    await until('it to stop', () => stateOf(run.pid).startsWith('T'));
    open();
    await ok('serve', '--until-empty');
    run.kill('SIGCONT');
    const { code, out } = await run.ended;
    assert.deepEqual([code, typesOf(out).slice(2)], [0, ['step.started', 'step.completed', 'task.completed']]);
  });

  it('holds nobody up while its own output goes unread, and then gives all of it', async () => {
    const { start, run, json } = user();
    const [id] = await run(shell('Large', 'seq 200000 > a.txt'));
    const diff = start(['diff', id]);
    await new Promise((resolve) => diff.stdout.once('data', () => resolve(diff.stdout.pause())));
    assert.equal((await json('list')).length, 1);
    diff.stdout.resume();
    assert.ok((await diff.ended).out.endsWith('+200000\n'));
  });

  it('says that it restored a damaged database, and refuses a newer one', async () => {
    const { drover, run, home } = user();
    const [id] = await run(shell('Kept', 'true'));
    const database = join(home, 'store/drover.db');
    writeFileSync(database, '');
    const restored = await drover('list', '--json');
    assert.deepEqual([JSON.parse(restored.out)[0].id, /was damaged.*nothing was lost/.test(restored.err)], [id, true]);

    const bytes = readFileSync(database);
    bytes.writeUInt32BE(99, 60);
    writeFileSync(database, bytes);
    const refused = await drover('list');
    assert.deepEqual([refused.code, /newer Drover/.test(refused.err), readFileSync(database)], [1, true, bytes]);
  });
});
