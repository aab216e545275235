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

  it('has a demo that shows a question, a plan, a sandbox, a finding and candidates, and lands them together', async function () {
    this.timeout(360_000);
    const dist = keeperDist();
    const demo = await startDemo();
    const connection = await connect({ dist, environment: demo.env, logger: quiet, dispatch: true });
    const { api } = connection;
    const standing = async () =>
      (await api.list()).map(({ state, check }) => (state === 'review' ? check : state)).sort();
    const reach = (wanted) => until(standing, async () => String(await standing()) === String(wanted), 120_000);
    try {
      await reach([...Array(4).fill('passed'), 'waiting', 'waiting']);
      const [plan, question] = (await api.questions()).sort((a, b) => a.kind.localeCompare(b.kind));
      assert.deepEqual([plan.kind, question.kind], ['plan', 'question']);
      await api.answer({ question: question.id, answer: 'Semicolon' });
      await api.answer({ question: plan.id, answer: plan.options[0] });
      await reach(Array(6).fill('passed'));
      const file = async ({ task }, path) => git(demo.folder, 'show', `${(await api.get({ task })).branch}:${path}`);
      assert.match(await file(question, 'src/csv.js'), /join\(';'\)/);
      assert.match(await file(plan, 'src/tags.js'), /tagsOf/);

      const tasks = await api.list();
      const titled = (words) => tasks.filter(({ title }) => title.includes(words));
      assert.equal(titled('Ignore case')[0].sandboxed ?? false, !demo.directions.includes('runs plainly'));
      assert.equal(titled('Delete')[0].opinion.minor, 1);
      const [picked, dropped] = titled('Count words');
      await api.pick({ task: picked.id });
      const landed = await api.land({ tasks: tasks.flatMap(({ id }) => (id === dropped.id ? [] : id)) });
      assert.deepEqual(
        landed.map(({ outcome }) => outcome),
        Array(5).fill('landed'),
      );

      const text = await api.elaborate({ folder: demo.folder, line: 'Sort the notes' });
      assert.match(text, /^title: Sort the notes$/m);
      assert.match(String(await api.validate({ folder: demo.folder, text })), /no notes/);
      const { findings } = await api.preflight({ folder: demo.folder });
      assert.deepEqual(
        findings.filter(({ level }) => level === 'error'),
        [],
      );
    } finally {
      await connection.close();
      await demo.stop();
    }
  });
});
