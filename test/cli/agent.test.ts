import assert from 'node:assert/strict';
import { cliEnvironment } from '../support/clis';
import { held, startModel, turn } from '../support/model';
import { git, repository } from '../support/scratch';
import { until } from '../support/until';
import { dismissUsers, user } from './drover';

describe('the drover command with Claude Code', function () {
  this.timeout(120_000);
  let model, someone;
  beforeEach(async () => {
    model = await startModel(turn('Done.'));
    const repo = repository();
    someone = user({ repo, env: cliEnvironment(model, { trust: [repo] }) });
  });
  afterEach(() => dismissUsers().finally(() => model.close()));

  it('adds a task with the options given, and starts nothing', async () => {
    const { start, drover, ok, json, repo } = someone;
    git(repo, 'branch', 'release');
    const first = await drover('add', 'Fix', 'the', 'build');
    assert.match(first.err, /Nothing is starting queued tasks/);
    const options = {
      title: 'Mine',
      agent: 'claude',
      model: 'opus',
      permissions: 'ask',
      priority: 'high',
      base: 'release',
    };
    const more = { check: 'npm test', after: first.out.trim(), respawn: 'overnight', timeout: '2h', budget: '5' };
    const flags = Object.entries({ ...options, ...more }).flatMap(([name, value]) => [`--${name}`, value]);
    const { out } = await start(['add', '-', '--draft', '--json', ...flags], { input: 'Two\nlines\n' }).ended;

    const { id, state, spec, after } = await json('show', JSON.parse(out).id);
    assert.deepEqual(spec, { ...spec, ...options, timeoutMs: 7_200_000, budgetUsd: 5 });
    assert.deepEqual([state, spec.steps[0].text, after], ['draft', 'Two\nlines', [more.after]]);
    assert.deepEqual([spec.check.command, spec.respawn.maxCycles], ['npm test', 100]);
    await ok('enqueue', id);
    assert.deepEqual(
      (await json('list')).map(({ state, attempts }) => [state, attempts]),
      Array(2).fill(['queued', 0]),
    );
    assert.equal((await json('show', more.after)).spec.steps[0].text, 'Fix the build');
  });

  it('steers respawn, and finishes an interrupted task', async () => {
    const { start, ok, json, file } = someone;
    model.script = () => held().reply;
    const run = start(['run', file({ title: 'Plough', prompt: 'Take your time' })]);
    const [, id] = await run.prints(/ (\w+) Plough: started/);
    await until('the turn', () => model.requests.length);
    await ok('respawn', id, 'start', '--preset', 'overnight');
    assert.equal((await json('show', id)).spec.plans, 'accept');
    assert.equal((await json('respawn', id, 'pause')).respawn.phase, 'paused');
    await ok('respawn', id, 'stop');

    await ok('interrupt', id);
    await run.prints(/waiting: interrupted/);
    await ok('finish', id);
    assert.deepEqual([(await run.ended).code, (await json('show', id)).state], [0, 'review']);
  });

  it('says what an answer to a permission did, and changes nothing on a near miss', async () => {
    const { start, drover, json, file } = someone;
    model.script = turn({ shell: 'node -e 1' }, { shell: 'node -e 2' }, { shell: 'node -e 3' }, 'Done.');
    const run = start(['run', file({ title: 'Try', prompt: 'Run them', permissions: 'ask' })]);
    const asked = async (number) => (await run.prints(new RegExp(`node -e ${number}[^]*?drover answer (\\w+)`)))[1];

    const first = await asked(1);
    const refusals = [
      [['Always allow'], 1, /did you mean "Always allow in this repository"\?[^]*--text/],
      [['--choice', '9'], 1, /no choice 9.*1\. Allow, /],
      [['--choice', '1', '--choice', '1'], 1, /has 1 part\./],
      [['--choice', '1', 'Deny'], 2, /either/],
      [[], 2, /either/],
    ];
    for (const [args, code, message] of refusals) {
      const ended = await drover('answer', first, ...args);
      assert.deepEqual([ended.code, message.test(ended.err)], [code, true], ended.err);
    }
    assert.equal((await json('questions'))[0].id, first);
    assert.match((await drover('list')).out, /asks to run: node -e 1/);

    assert.match((await drover('answer', first, '--text', 'Allow')).err, /refused, with your reason "Allow"/);
    assert.match((await drover('answer', await asked(2), 'Use', 'yarn')).err, /refused, with your reason "Use yarn"/);
    assert.match((await drover('answer', await asked(3), '--choice', '2')).err, /allowed for this task/);
    assert.equal((await run.ended).code, 0);
    const results = model.requests.findLast(({ kind }) => kind === 'turn').history;
    assert.match(results, /Use yarn/);

    const [grant] = await json('grants');
    assert.match((await drover('grants')).out, new RegExp(`${grant.id} +task ${grant.task} +Run exactly: node -e 3`));
    assert.equal((await drover('grants', '--revoke', grant.id, 'nothing')).code, 1);
    assert.match((await drover('grants', '--revoke', grant.id)).err, /Revoked: Run exactly: node -e 3/);
    assert.deepEqual(await json('grants', '--all'), []);
    const added = await json('add', 'Later', '--draft', '--allow', 'npm run', '--allow', 'git add');
    assert.deepEqual((await json('show', added.id)).spec.allow, ['npm run', 'git add']);
  });

  it('interrupts a turn, sends a follow-up, and answers a question in parts', async () => {
    const { start, ok, json, file } = someone;
    const ask = [
      { question: 'Which colour?', options: ['Red', 'Sky blue'] },
      { question: 'Which size?', options: ['Small', 'Large'] },
    ];
    const slow = held();
    model.script = (request) => (request.prompt.includes('Ask me') ? turn({ ask }, 'Thanks.')(request) : slow.reply);
    const run = start(['run', file({ title: 'Paint', prompt: 'Take your time' })]);
    const [, id] = await run.prints(/ (\w+) Paint: started/);
    await until(
      'the turn',
      async () => model.requests.length && (await json('show', id)).session?.activity === 'working',
    );

    await ok('interrupt', id);
    await run.prints(/waiting: interrupted/);
    await ok('send', id, 'Ask', 'me');
    await run.prints(/Which size\?[^]*TEXT TEXT/);
    await ok('answer', id, 'Sky blue', 'Large');
    assert.equal((await run.ended).code, 0);
    assert.match(model.requests.findLast(({ kind }) => kind === 'turn').results.join(), /Sky blue.*Large/);
    slow.release();
  });
});
