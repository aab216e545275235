import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { turn } from '../support/model';
import { PATIENCE_MS, useUser } from './opinions/fixture';

const WORK = { claude: 'good\nand long\n', codex: 'bad\n', gemini: 'good\n' };

describe('candidates, with real CLIs', function () {
  this.timeout(PATIENCE_MS);
  const start = useUser();
  const script = (request) =>
    turn({ write: { path: 'a.txt', content: WORK[request.cli] } }, `Written by ${request.cli}.`)(request);
  const task = { id: 'a', prompt: 'Write it', check: { run: 'grep -q good a.txt', repairs: 0 } };
  const follower = { title: 'Copy it', steps: [{ run: 'cp a.txt b.txt' }], after: 'a' };

  it('has one of three fail its check, and lands the picked one with its follower', async () => {
    const me = await start(script);
    const printed = await me.ok('run', me.file({ ...task, candidates: ['claude', 'codex', 'gemini'] }));
    assert.match(printed, /Write it \(3 candidates, 2 to pick from, 1 failed\)/);
    const [best, second, failed] = await me.json('compare', (await me.json('list'))[0].id);
    assert.deepEqual([best.agent, second.agent, failed.agent, failed.check], ['gemini', 'claude', 'codex', 'failed']);
    assert.match(await me.ok('compare', best.id), /Behind candidate 1: its check fails/);
    assert.match(await me.ok('diff', second.id, '--against', best.id), /^ good\n\+and long$/m);
    assert.equal((await me.drover('run', me.file({ ...follower, after: best.id }))).code, 1);

    await me.ok('pick', second.id);
    await me.ok('serve', '--until-empty');
    const [copy, ...others] = await me.json('list');
    assert.deepEqual([copy.state, others.map(({ id }) => id)], ['review', [second.id]]);
    await me.ok('land', copy.id, '--with-predecessors');
    for (const name of ['a.txt', 'b.txt']) assert.equal(readFileSync(join(me.repo, name), 'utf8'), WORK.claude);
    assert.equal((await me.json('restore', best.id)).state, 'review');
  });

  it('lands the one that passed by itself, with `land: auto`', async () => {
    const me = await start(script);
    await me.ok(
      'run',
      me.file({ defaults: { land: 'auto' }, tasks: [{ ...task, candidates: ['codex', 'claude'] }, follower] }),
    );
    assert.equal(readFileSync(join(me.repo, 'b.txt'), 'utf8'), WORK.claude);
  });
});
