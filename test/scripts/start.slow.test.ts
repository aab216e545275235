import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { startDemo } from '../../scripts/demo/demo';
import { connect } from '../../src/host/connect';
import { quiet } from '../support/logger';
import { git, scratch } from '../support/scratch';
import { keeperDist } from '../support/sessions';
import { until } from '../support/until';

describe('npm start', () => {
  it('refuses a folder that does not exist, as seen from where the user was', () => {
    const from = scratch();
    const script = join(import.meta.dirname, '../../scripts/start.js');
    const { status, stderr } = spawnSync(process.execPath, [script, 'absent'], {
      env: { INIT_CWD: from },
      encoding: 'utf8',
    });
    assert.deepEqual([status, stderr], [2, `${join(from, 'absent')} is not a folder. Usage: npm start [-- FOLDER]\n`]);
  });

  it('has a demo that shows a question, a plan and a review, and ends in checked work', async function () {
    this.timeout(240_000);
    const dist = keeperDist();
    const demo = await startDemo();
    const connection = await connect({ dist, environment: demo.env, logger: quiet, dispatch: true });
    const { api } = connection;
    const standing = async () => (await api.list()).map(({ state, check }) => check ?? state).sort();
    const reach = (wanted) => until(standing, async () => String(await standing()) === String(wanted), 120_000);
    try {
      await reach(['passed', 'waiting', 'waiting']);
      const [plan, question] = (await api.questions()).sort((a, b) => a.kind.localeCompare(b.kind));
      assert.deepEqual([plan.kind, question.kind], ['plan', 'question']);
      await api.answer({ question: question.id, answer: 'Semicolon' });
      await api.answer({ question: plan.id, answer: plan.options[0] });
      await reach(['passed', 'passed', 'passed']);
      const file = async ({ task }, path) => git(demo.folder, 'show', `${(await api.get({ task })).branch}:${path}`);
      assert.match(await file(question, 'src/csv.js'), /join\(';'\)/);
      assert.match(await file(plan, 'src/tags.js'), /tagsOf/);
    } finally {
      await connection.close();
      await demo.stop();
    }
  });
});
