import assert from 'node:assert/strict';
import { MINUTE_MS } from '../../src/base/time';
import { turn, useFakeDrover } from '../support/fake-engine';

const running = (...lines) => turn(...lines.map((shell) => ({ shell })), 'Done.');
const waitOf = ({ deadline, askedAtMs }) => deadline.atMs - askedAtMs;

describe('permissions', () => {
  const startDrover = useFakeDrover();
  const start = (script) => startDrover({ script });

  it("are not asked for what the task's `allow` covers in every part, whichever agent it has", async () => {
    const drover = await start(running('npm run lint', 'npx mocha a.js && npm run build', 'npm run lint && git push'));
    const defaults = { allow: ['npm run', 'npx mocha'], fallback: 'gemini' };
    const ids = await drover.submit({ defaults, tasks: ['claude', 'codex'].map((agent) => ({ agent, prompt: 'Go' })) });
    for (const id of ids) {
      assert.equal((await drover.answer(id, 'Deny')).detail.text, 'npm run lint && git push');
      await drover.reach(id, 'review');
      assert.ok((await drover.decisions(id)).includes("Allowed by the task's `allow`: Run npm run lint?"));
    }
    assert.match(await drover.api.exportTask({ task: ids[0] }), /allow:\n +- npm run\n +- npx mocha\n/);
    await assert.rejects(drover.add({ prompt: 'Go', allow: 'sudo' }), /"sudo" would allow every command/);
  });

  it('keep the plain labels for the exact command, and offer a prefix beside them', async () => {
    const drover = await start(running('npx mocha a.js', 'npx mocha a.js --bail', 'npx mocha b.js', 'npx other'));
    const id = await drover.add({ prompt: 'Go' });
    const { parts } = await drover.answer(id, 'Allow for this task');
    assert.deepEqual(parts[0].options, [
      { label: 'Allow' },
      { label: 'Allow for this task', description: 'only this exact command' },
      { label: 'Always allow in this repository', description: 'only this exact command' },
      { label: 'Allow "npx mocha …" for this task', description: 'with any arguments' },
      { label: 'Always allow "npx mocha …" in this repository', description: 'with any arguments' },
      { label: 'Deny' },
    ]);
    assert.equal((await drover.answer(id, 'allow npx mocha for this task')).detail.text, 'npx mocha a.js --bail');
    const last = await drover.question(id);
    assert.deepEqual([last.detail.text, last.options.length], ['npx other', 4]);

    const other = await drover.add({ prompt: 'Again' });
    assert.equal((await drover.question(other)).detail.text, 'npx mocha a.js');
  });

  it('are listed once given, and asked for again once revoked', async () => {
    const drover = await start(running('git add a', 'npm test'));
    const [one, other] = await drover.submit({ tasks: [{ prompt: 'One' }, { prompt: 'Other' }] });
    await drover.question(other);
    await drover.answer(one, 'Always allow "git add …" in this repository');
    assert.equal((await drover.answer(other, 'Allow for this task')).detail.text, 'npm test');
    await drover.reach(other, 'review');
    await drover.restart();

    const grants = await drover.api.grants();
    assert.deepEqual(
      grants.map(({ text, repo, task }) => [text, repo, task]),
      [
        ['Run git add, with any arguments', drover.repo, undefined],
        ['Run exactly: npm test', drover.repo, other],
      ],
    );
    assert.deepEqual(await drover.api.grants({ folders: [drover.repo] }), grants);
    for (const { id } of [...grants, ...grants]) await drover.api.revokeGrant({ grant: id, key: id });
    await assert.rejects(drover.api.revokeGrant({ grant: grants[0].id }), { code: 'grant_unknown' });
    assert.deepEqual(await drover.api.grants(), []);

    await drover.api.send({ task: other, text: 'Once more' });
    assert.equal((await drover.answer(other, 'Allow')).detail.text, 'git add a');
    assert.equal((await drover.question(other)).detail.text, 'npm test');
  });

  describe('that a deadline has refused', () => {
    const questions = { after: '30m', then: 'deny' };
    const askedAbout = (drover, id, command) =>
      drover.reach(id, ({ permission }) => permission === command).then(() => drover.question(id));

    it('make the later ones brief, also for the next engine', async () => {
      const drover = await start(running('git one', 'git two', 'git three'));
      const id = await drover.add({ prompt: 'Go', questions });
      assert.equal(waitOf(await drover.question(id)), 30 * MINUTE_MS);
      assert.equal(waitOf(await askedAbout(drover, id, 'git two')), 30_000);
      await drover.restart();
      assert.equal(waitOf(await askedAbout(drover, id, 'git three')), 30_000);
      const { caveats } = await drover.reach(id, 'review');
      assert.equal(caveats.at(-1), 'Refused, because nobody answered: Run git three?');
      assert.match((await drover.decisions(id)).join(), /git two.*The wait was short/);
    });

    it('leave the whole wait to the next once the user has answered', async () => {
      const drover = await start(running('git one', 'git two', 'git three'));
      const id = await drover.add({ prompt: 'Go', questions });
      await askedAbout(drover, id, 'git two');
      await drover.answer(id, 'Allow');
      assert.equal(waitOf(await askedAbout(drover, id, 'git three')), 30 * MINUTE_MS);
    });

    it('leave the whole wait to an open one once the user acts, but not when a window only reads', async () => {
      const drover = await start(running('git one', 'git two'));
      const id = await drover.add({ prompt: 'Go', questions });
      await askedAbout(drover, id, 'git two');
      await drover.api.configure({ settings: {} });
      assert.equal(waitOf(await drover.question(id)), 30_000);
      await drover.api.prioritise({ task: id, priority: 'high' });
      assert.equal(waitOf(await drover.question(id)), 30 * MINUTE_MS);
      await drover.reach(id, 'review');
      assert.match((await drover.decisions(id)).join(), /git two\?" in 30m/);
    });
  });
});
