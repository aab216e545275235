import assert from 'node:assert/strict';
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dismissUsers, user } from '../../cli/drover';
import { held, turn } from '../../support/model';
import { bareEnvironment, scratch } from '../../support/scratch';
import { commands, eventually } from './fixture';
import { kill, linksOf, writeScript } from './namespaces';

export function outOfReach(far) {
  const isOutOfReach = ({ outOfReach }) => outOfReach;
  /** A cut that is noticed at once. */
  const cutOff = () => far.host.cut().then(() => linksOf().forEach(({ pid }) => kill(pid)));

  function wipeHost() {
    for (const { pid } of far.host.processes()) kill(pid);
    rmSync(join(far.host.home, '.drover-worker'), { recursive: true, maxRetries: 5 });
  }

  /** A task whose second step has begun, and waits. */
  async function atItsSecondStep(drover, fields = {}) {
    const [gate, trace] = [far.gate(), far.trace()];
    const steps = ['echo one >> log.txt', `echo two >> log.txt; ${trace.add('began')}; ${gate.wait}`];
    const id = await drover.add(commands(steps, { executor: 'box', ...fields }));
    await eventually(
      () => drover.describe(id),
      () => trace.lines().length > 0,
    );
    return { id, gate, trace };
  }

  it('notices a silent cut, lets the agent work on through it and a restart, and catches up once', async () => {
    const { reply, release } = held();
    const drover = await far.start({ script: turn(reply, 'Wrote it.') });
    const id = await drover.add({ prompt: 'Write', executor: 'box', sandbox: true });
    await eventually(
      () => drover.describe(id),
      () => drover.model.requests.length > 0,
    );
    await far.host.cut();
    const away = await drover.reach(id, isOutOfReach);
    assert.equal(away.state, 'running');
    assert.match(away.detail, /^box has been out of reach since \d\d:\d\d/);
    await drover.api.resize({ session: away.session.id, cols: 90, rows: 30 });
    await assert.rejects(drover.api.type({ session: away.session.id, data: 'a' }), /typed was not sent/);

    release({ write: { path: 'made.txt', content: 'unseen\n' } });
    await eventually('the turn to end', () => drover.model.requests.some(({ results }) => results.length > 0));
    await drover.restart();
    assert.equal((await drover.get(id)).outOfReach.sinceMs, away.outOfReach.sinceMs);
    await assert.rejects(drover.api.output({ session: away.session.id }), { code: 'out_of_reach' });
    await far.host.mend();

    const task = await drover.reach(id, 'review');
    assert.deepEqual([task.outOfReach, task.summary, task.sessions.length], [undefined, 'Wrote it.', 1]);
    assert.deepEqual(
      [await drover.read(id, 'made.txt'), drover.model.requests.at(-1).prompts],
      ['unseen\n', ['Write']],
    );
  });

  it('keeps a cancel for when the host answers, through a restart, and brings the work home', async () => {
    const drover = await far.start();
    const { id, gate } = await atItsSecondStep(drover);
    await cutOff();
    const waiting = await drover.api.cancel({ task: id });
    assert.deepEqual([waiting.state, waiting.outOfReach.cancelling], ['running', true]);
    await drover.restart();
    await far.host.mend();
    await drover.reach(id, 'cancelled');
    assert.equal(await drover.read(id, 'log.txt'), 'one\ntwo\n');
    assert.deepEqual(
      far.host.processes().filter(({ command }) => command.includes(gate.wait)),
      [],
    );
  });

  it('goes on from its last checkpoint, with its setup run again, when its folders there have gone', async () => {
    const drover = await far.start({
      files: { '.drover/config.yaml': 'setup: touch built\n', '.gitignore': 'built\n' },
    });
    const { id, gate, trace } = await atItsSecondStep(drover, { check: 'test -f built' });
    await drover.stop();
    wipeHost();
    gate.open();
    await drover.start();

    assert.equal((await drover.reach(id, 'review')).check, 'passed');
    assert.deepEqual([await drover.read(id, 'log.txt'), trace.lines().length], ['one\ntwo\n', 2]);
    assert.match(
      await drover.notes(id),
      /its folder on box has gone\. .*may be lost[^]*again from the last checkpoint/,
    );
  });

  for (const restarts of [false, true])
    it(`does not repeat a command whose place goes as its files come home${restarts ? ', and the engine too' : ''}`, async () => {
      const [bin, pause, began] = [scratch('bin'), far.gate(), far.trace()];
      // Git notes the far side's state once the files have changed here.
      const hold = `case "$*" in *update-ref*/mirror*) ${began.add('held')}; ${pause.wait};; esac`;
      writeScript(join(bin, 'git'), `${hold}\nPATH='${process.env.PATH}' exec git "$@"`);
      const PATH = `${bin}:${far.withPrograms(bareEnvironment()).PATH}`;
      const drover = await far.start({ env: { PATH } });
      const id = await drover.add(commands('echo one >> log.txt; echo Said', { executor: 'box' }));
      await eventually(
        () => drover.describe(id),
        () => began.lines().length > 0,
      );
      const stopped = restarts && drover.stop();
      wipeHost();
      pause.open();
      if (restarts) await stopped.then(() => drover.start());

      const { results } = await drover.reach(id, 'review');
      assert.deepEqual([await drover.read(id, 'log.txt'), results[0].output], ['one\n', 'Said']);
      assert.doesNotMatch(await drover.notes(id), /again from the last checkpoint/);
    });

  it('lets the user give up a place, whose files are then put aside and not deleted', async () => {
    const drover = await far.start();
    const { id, gate, trace } = await atItsSecondStep(drover);
    await assert.rejects(drover.api.giveUpPlace({ task: id }), /not out of reach/);
    await cutOff();
    await drover.reach(id, isOutOfReach);
    await drover.api.giveUpPlace({ task: id });
    await far.host.mend();
    await eventually(
      () => drover.describe(id),
      () => trace.lines().length === 2,
    );
    gate.open();
    await drover.reach(id, 'review');
    assert.equal(await drover.read(id, 'log.txt'), 'one\ntwo\n');
    const folders = far.host
      .roots()
      .map((root) => join(root, 'worktrees'))
      .filter(existsSync)
      .flatMap((path) => readdirSync(path));
    assert.equal(folders.filter((name) => name.startsWith(`${id}.left-`)).length, 1);
  });

  it('ends what runs in a place that was given up, when the host is next used', async () => {
    const drover = await far.start();
    const { id, gate } = await atItsSecondStep(drover);
    await cutOff();
    await drover.api.cancel({ task: id });
    await drover.api.giveUpPlace({ task: id });
    await drover.reach(id, 'cancelled');
    await far.host.mend();
    const running = () => far.host.processes().filter(({ command }) => command.includes(gate.wait));
    assert.notDeepEqual(running(), []);
    await drover.reach(await drover.add(commands('touch made', { executor: 'box' })), 'review');
    await eventually('its command to end', () => running().length === 0);
  });

  it('removes a task while cut off, says why a landing waits, and notices by itself that the host is back', async () => {
    const drover = await far.start();
    const made = commands('touch made', { executor: 'box', check: 'true' });
    const [removed, kept, landed] = await drover.submit([made, made, made]);
    for (const id of [removed, kept, landed]) await drover.reach(id, 'review');
    const isThere = (id) => far.host.roots().some((root) => existsSync(join(root, 'worktrees', id)));
    await cutOff();
    assert.equal((await drover.api.remove({ task: removed })).shelf, 'removed');
    await assert.rejects(drover.api.forwardPorts({ task: kept }), { code: 'out_of_reach' });
    await drover.restart();
    writeFileSync(join((await drover.get(landed)).worktree, 'edited'), '');
    const landing = drover.api.land({ tasks: [landed] });
    await drover.reach(landed, (task) => task.landing === 'Waiting for box, which is out of reach');
    assert.deepEqual([isThere(removed), !!(await drover.get(kept)).outOfReach], [true, true]);

    await far.host.mend();
    await drover.reach(kept, (task) => !task.outOfReach);
    await eventually('its folder to go', () => !isThere(removed));
    await landing;
    await drover.reach(landed, 'done');
  });

  it('is taken up by the next command when the one that started it is killed', async () => {
    const me = user({ env: far.withPrograms(bareEnvironment()) });
    try {
      const [gate, trace] = [far.gate(), far.trace()];
      await me.ok('config', 'set', 'executors', '{"box": {"ssh": "box"}}');
      const file = me.file(
        JSON.stringify(commands(`${trace.add('began')}; ${gate.wait}; touch made`, { executor: 'box' })),
      );
      const running = me.start(['run', file]);
      await eventually(
        () => running.out + running.err,
        () => trace.lines().length > 0,
      );
      running.kill('SIGKILL');
      gate.open();
      await me.ok('serve', '--until-empty');
      assert.match(await me.ok('list'), /review.*1 file.*on box/);
      assert.deepEqual(trace.lines(), ['began']);
    } finally {
      await dismissUsers();
    }
  });
}
