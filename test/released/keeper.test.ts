import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { builtCommand, dismissUsers, readLog, user } from '../cli/drover';
import { cliEnvironment } from '../support/clis';
import { held, startModel, turn } from '../support/model';
import { isRunning } from '../support/processes';
import { git, repository } from '../support/scratch';
import { until } from '../support/until';
import { releasedCommand } from './build-release';
import { missing } from './compare';
import { readFixture, versions } from './releases';

for (const version of versions()) {
  describe(`a keeper that ${version} started`, function () {
    this.timeout(240_000);
    let model;
    afterEach(async () => {
      await dismissUsers();
      await model?.close();
    });

    it('is picked up in mid-turn: its agent is answered and typed to, and gets no prompt twice', async () => {
      const reply = held();
      const firstTurn = turn(
        { write: { path: 'before.txt', content: 'before' } },
        reply.reply,
        ({ results }) => `Heard: ${results[1]}`,
      );
      const secondTurn = turn({ write: { path: 'after.txt', content: 'after' } }, 'Signed.');
      model = await startModel((request) => (request.prompts.length === 1 ? firstTurn : secondTurn)(request));
      const repo = repository();
      const env = cliEnvironment(model, { trust: [repo] });
      const old = user({ repo, env, command: releasedCommand(readFixture(version, 'surface.json').commit) });
      const now = user({ repo, env, home: old.home, command: builtCommand() });

      const oldEngine = old.start(['run', old.file({ steps: [{ prompt: 'Paint it' }, { prompt: 'Sign it' }] })]);
      await until('the middle of the turn', () => model.requests.some(({ results }) => results.length === 1));
      const [before] = await old.json('list');
      const record = readFileSync(join(old.home, 'sessions', before.session.id, 'keeper.json'), 'utf8');
      oldEngine.kill('SIGTERM');
      await oldEngine.ended;

      const engine = now.start(['serve', '--until-empty', '--json']);
      await until('the new engine', () => readLog(old.home).includes(`[${engine.pid}] info`));
      const [during] = await now.json('list');
      assert.deepEqual([during.state, during.session.id], ['running', before.session.id]);
      assert.deepEqual(missing(Object.keys(before), Object.keys(during)), []);
      assert.ok(isRunning(JSON.parse(record).keeper.process.pid));

      reply.release({ ask: [{ question: 'Which colour?', options: ['Red', 'Blue'] }] });
      await engine.prints(/question\.asked/);
      await now.ok('answer', before.id, 'Blue');
      await engine.prints(/task\.(completed|failed)/);

      const { state, attempts, sessions, results, branch } = await now.json('show', before.id);
      assert.deepEqual([state, attempts, sessions.map(({ id }) => id)], ['review', 1, [before.session.id]]);
      assert.match(results[0].output, /Heard: .*Blue/);
      assert.equal(git(repo, 'diff', '--name-only', 'trunk', branch), 'after.txt\nbefore.txt');
      const prompts = model.requests.filter(({ results }) => results.length === 0).map(({ prompt }) => prompt);
      assert.deepEqual([prompts.length, model.requests.at(-1).prompts], [2, prompts]);
      assert.doesNotMatch(readLog(old.home), /^\S+ \S+ error /m);
    });
  });
}
