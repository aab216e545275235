import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { endTree, MARKER_VARIABLE } from '../../src/processes/end-tree';
import { psTable } from '../../src/processes/process-table';
import { isRunning } from '../support/processes';
import { testSessions } from '../support/sessions';
import { until } from '../support/until';
import { useSessions } from './fixture';

const linger = (name, traps = 'HUP') => `sh -c 'trap "" ${traps}; echo $$ > ${name}; exec sleep 600'`;
/** Each way in which a process can slip away from the one that started it. */
const family = {
  plain: `${linger('plain')} &`,
  daemon: `(setsid ${linger('daemon')} < /dev/null > /dev/null 2>&1 &);`,
  stubborn: `(setsid ${linger('stubborn', 'HUP TERM')} &);`,
  unmarked: `(setsid sh -c "$UNMARKED & wait" &);`,
};

describe('ending a session', () => {
  const fixture = useSessions();

  async function startFamily(last = 'read go', names = Object.keys(family)) {
    const script = `${names.map((name) => family[name]).join(' ')} echo $$ > root; ${last}`;
    const session = await fixture.start(script, { env: { UNMARKED: `env -i ${linger('unmarked')}` } });
    const pids = await Promise.all([...names, 'root'].map(session.file));
    assert.ok(pids.every(isRunning));
    return { ...session, left: () => [...pids, session.keeperPid()].filter(isRunning) };
  }

  it('ends its whole tree, and no other', async () => {
    const [session, neighbour] = await Promise.all([startFamily(), startFamily('read go', ['daemon'])]);
    const exits = await Promise.all([fixture.sessions.end(session.id), fixture.sessions.end(session.id)]);
    assert.deepEqual([session.left(), neighbour.left().length], [[], 3]);
    for (const exit of [...exits, await fixture.sessions.end(session.id)]) {
      assert.deepEqual(exit, { signal: 15, cause: 'ended' });
    }
  });

  it('asks first, and lets the process clean up', async () => {
    const session = await fixture.start(`trap 'sleep 0.1; echo tidied; exit 7' TERM; echo ready; read go`);
    await session.printed('ready');
    assert.deepEqual(await fixture.sessions.end(session.id), { code: 7, cause: 'ended' });
    assert.match(await session.text(), /tidied/);
  });

  it('ends what a process leaves behind, marked or not, before reporting its exit', async () => {
    const session = await startFamily(`(env -i ${linger('orphan')} &); read go`, ['plain', 'daemon']);
    const [seen, orphan] = [await session.attach(), await session.file('orphan')];
    await seen.terminal.write('go', '\r');
    assert.deepEqual(await seen.exit(), { code: 0, cause: 'exited' });
    assert.deepEqual(
      [...session.left(), orphan].filter(isRunning).filter((pid) => pid !== session.keeperPid()),
      [],
    );
  });

  it('ends the tree of a keeper that was killed while no engine ran', async () => {
    const session = await startFamily('trap "" HUP; exec env -i sleep 600');
    await until('the exec', async () => readFileSync(`/proc/${await session.file('root')}/comm`, 'utf8') === 'sleep\n');
    process.kill(session.keeperPid(), 'SIGKILL');
    const { sessions } = await testSessions({ home: fixture.home });
    assert.deepEqual(await sessions.end(session.id), { cause: 'lost' });
    assert.deepEqual(session.left(), []);
  });

  it('ends the tree of a frozen keeper', async () => {
    const session = await startFamily('read go', ['daemon']);
    process.kill(session.keeperPid(), 'SIGSTOP');
    assert.deepEqual(await fixture.sessions.end(session.id), { cause: 'ended' });
    assert.deepEqual(session.left(), []);
  });

  it('counts a session as lost when the system shuts its keeper down', async () => {
    const session = await startFamily('read go', ['daemon']);
    process.kill(session.keeperPid(), 'SIGTERM');
    await until('the tree to go with no engine', () => session.left().length === 0);
    assert.equal((await (await session.attach()).exit()).cause, 'lost');
  });

  it('retires a keeper whose socket has been deleted', async () => {
    const session = await startFamily('read go', ['daemon']);
    rmSync(session.record().keeper.address);
    assert.equal((await (await session.attach()).exit()).cause, 'lost');
    assert.deepEqual(session.left(), []);
  });

  it("leaves alone a process that has merely been given a dead one's id", async () => {
    const session = await fixture.start('read go');
    await session.attach().then((seen) => seen.detach());
    const record = session.record();
    process.kill(session.keeperPid(), 'SIGKILL');
    await until('the keeper to go', () => !isRunning(session.keeperPid()));
    const stranger = spawn('sleep', ['600']);
    try {
      record.keeper.process.pid = stranger.pid;
      writeFileSync(join(session.folder, 'keeper.json'), JSON.stringify(record));
      writeFileSync(join(session.folder, 'child.json'), JSON.stringify(record.keeper.process));
      assert.deepEqual(await fixture.sessions.end(session.id), { cause: 'lost' });
      assert.equal(isRunning(stranger.pid), true);
    } finally {
      stranger.kill();
    }
  });

  it('finds a marked process through ps, as on systems with no /proc', async () => {
    const marker = `ps-${process.pid}`;
    const marked = spawn('sleep', ['600'], { detached: true, env: { [MARKER_VARIABLE]: marker } });
    const exit = once(marked, 'exit');
    assert.deepEqual(await endTree({ marker }, psTable('e')), []);
    assert.deepEqual(await exit, [null, 'SIGTERM']);
  });
});

describe("a keeper's limits", () => {
  const fixture = useSessions();
  const goes = (session) => until('the keeper to go', () => !isRunning(session.keeperPid()));
  const cause = async (session) => (await (await session.attach()).exit()).cause;

  it('end a busy session at its deadline, with no engine attached', async () => {
    const deadlineAtMs = Date.now() + 1000;
    const session = await fixture.start('while sleep 0.05; do echo busy; done', { limits: { deadlineAtMs } });
    await goes(session);
    const last = await (await session.attach()).entry('exit');
    assert.equal(last.exit.cause, 'deadline');
    assert.ok(last.atMs >= deadlineAtMs);
  });

  it('can be moved and lifted, and may be further away than a timer reaches', async () => {
    const session = await fixture.start('read go', { limits: { deadlineAtMs: Date.now() + 2 ** 32 } });
    const seen = await session.attach();
    await seen.terminal.limit({});
    assert.equal(await seen.terminal.write('alive', 'x'), true);
    await seen.terminal.limit({ deadlineAtMs: 0 });
    assert.equal((await seen.exit()).cause, 'deadline');
  });

  it('end a silent session only once nobody is attached', async () => {
    const session = await fixture.start('read go');
    const seen = await session.attach();
    await seen.terminal.limit({ silenceMs: 0 });
    assert.equal(await seen.terminal.write('alive', 'x'), true);
    seen.detach();
    await goes(session);
    assert.equal(await cause(session), 'silence');
  });
});
