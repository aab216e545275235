import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { PassThrough } from 'node:stream';
import { KeeperConnection } from '../../src/keeper/client/connection';
import { isRunning } from '../support/processes';
import { scratch } from '../support/scratch';
import { keeperDist } from '../support/sessions';
import { until } from '../support/until';
import { useSessions } from './fixture';

const line = (call) => `${JSON.stringify({ ref: 1, call })}\n`;

describe("the keeper's protocol", () => {
  const fixture = useSessions();

  // These are version 1's own bytes. They must keep working for as long as that version is understood.
  it('runs a whole session over a pair of pipes', async () => {
    const keeper = spawn(process.execPath, [join(keeperDist(), 'keeper.cjs')], { stdio: ['pipe', 'pipe', 'inherit'] });
    const [connection, pushes, folder] = [new KeeperConnection(keeper.stdout, keeper.stdin), [], scratch()];
    const exited = once(keeper, 'exit');
    connection.onPush = (push) => pushes.push(push);
    const launch = { folder, address: join(folder, 's'), command: '/bin/cat', args: [], cwd: folder, env: {} };
    const rest = { files: {}, secrets: [], size: { cols: 20, rows: 2 }, limits: {}, maxLogBytes: 1000, addedLater: 1 };
    await connection.call({ method: 'start', launch: { ...launch, ...rest } });
    await connection.call({ method: 'follow', cursor: 0 });
    await assert.rejects(connection.call({ method: 'addedLater' }), { code: 'session_refused' });
    assert.equal(await connection.call({ method: 'write', id: 'a', data: 'hello' }), true);
    await until('the echo', () => pushes.at(-1).screen?.lines[0] === 'hello');

    assert.deepEqual(await connection.call({ method: 'end' }), { signal: 15, cause: 'ended' });
    assert.deepEqual(
      pushes.flatMap(({ entry }) => entry?.type ?? []),
      ['input', 'exit'],
    );
    assert.deepEqual(await exited, [0, null]);
  });

  it('lets a client pass over what a later keeper adds, however the bytes are cut', async () => {
    const [input, output] = [new PassThrough(), new PassThrough()];
    const answer = new KeeperConnection(input, output).call({ method: 'screen' });
    for (const byte of Buffer.from('{"type":"addedLater"}\n{"type":"result","ref":1,"result":"é","more":1}\n')) {
      input.write(Buffer.of(byte));
    }
    assert.equal(await answer, 'é');
  });

  for (const protocol of [0, 99]) {
    it(`retires a keeper of version ${protocol}, keeping its journal and log`, async () => {
      const session = await fixture.start(`echo 1 | $HOOK note before; echo $$ > pid; echo logged; read go`);
      await session.printed('logged');
      writeFileSync(join(session.folder, 'keeper.json'), JSON.stringify({ ...session.record(), protocol }));
      const seen = await session.attach();
      assert.deepEqual([seen.entries[0].channel, (await seen.exit()).cause], ['before', 'lost']);
      assert.deepEqual([await session.file('pid'), session.keeperPid()].filter(isRunning), []);
      assert.equal(await session.text(), 'logged\n');
    });
  }

  it('hangs up on a client without the token, or with a message that is too long or not JSON', async () => {
    const [session, other] = await Promise.all([fixture.start('read go'), fixture.start('read go')]);
    const { address, token } = session.record().keeper;
    const hello = line({ method: 'hello', token });
    assert.equal(statSync(dirname(address)).mode & 0o777, 0o700);
    assert.equal(statSync(session.folder).mode & 0o777, 0o700);

    for (const sent of [
      line({ method: 'end' }),
      line({ method: 'hello', token: other.record().keeper.token }) + line({ method: 'end' }),
      'x'.repeat(2000),
      `${hello}not json\n${line({ method: 'end' })}`,
      `${hello}null\n`,
      hello + 'x'.repeat(2 ** 25 + 1),
    ]) {
      const socket = connect(address).on('error', () => undefined);
      socket.resume().write(sent);
      await new Promise((resolve) => socket.on('close', resolve));
    }
    assert.equal(await (await session.attach()).terminal.write('alive', 'x'), true);
  });

  it('refuses a request with a bad value, and goes on', async () => {
    const session = await fixture.start('read go; stty size');
    await assert.rejects(fixture.sessions.resize(session.id, 1e6, 10), { code: 'session_refused', message: /cols/ });
    await fixture.sessions.type(session.id, '\r');
    await session.printed('40 120');
  });
});
