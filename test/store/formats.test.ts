import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { migrations } from '../../src/store/migrations';
import { dismissUsers, root, user } from '../cli/drover';

describe('every released format of the store', () => {
  afterEach(dismissUsers);

  for (let version = 1; version <= migrations.length; version++) {
    it(`is read by today's engine: version ${version}`, async () => {
      const fixture = join(root, `test/fixtures/store/v${version}`);
      const { drover, json, home } = user();
      cpSync(join(fixture, 'store'), join(home, 'store'), { recursive: true });
      const expected = JSON.parse(readFileSync(join(fixture, 'tasks.json'), 'utf8'));
      const show = (title) => json('show', expected.find((task) => task.title === title).id);

      const { out, err } = await drover('list', '--all', '--archived', '--json');
      assert.doesNotMatch(err, /database/);
      const tasks = JSON.parse(out);
      assert.deepEqual(
        tasks.map(({ id, title, state, attempts, branch }) => ({ id, title, state, attempts, branch })),
        expected,
      );
      const reviewed = await show('Reviewed');
      assert.deepEqual([reviewed.summary, reviewed.check, reviewed.diff.files], ['Wrote a.txt.', 'passed', 1]);
      assert.equal((await show('Failed')).history.length, 2);
      assert.equal((await show('Long')).spec.steps[0].text.split('\n').length, 10_000);
      assert.deepEqual((await json('questions', '--all'))[0].options, ['Red', 'Blue']);
      assert.equal(await json('config', 'get', 'concurrency'), 3);
    });
  }
});
