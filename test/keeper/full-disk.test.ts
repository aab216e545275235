import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { isRunning } from '../support/processes';
import { until } from '../support/until';
import { useSessions } from './fixture';

/** A limit on file size fails a process's writes as a full disk does, partly at first, and needs no mount. */
const limitFiles = (session, bytes) => execFileSync('prlimit', [`--pid=${session.keeperPid()}`, `--fsize=${bytes}:`]);

describe('a keeper on a full disk', () => {
  const fixture = useSessions();

  it('keeps the session and its hooks going, and marks the gap in the log once there is room', async () => {
    const script = `stty -echo; echo before; read go; seq 1000; echo '"${'x'.repeat(200)}"' | $HOOK note full; read go; echo after`;
    const session = await fixture.start(script);
    await session.printed('before\n');
    limitFiles(session, 120);
    await fixture.sessions.type(session.id, '\r');
    const seen = await session.attach();
    await Promise.all([seen.entry('hook'), seen.shows('1000')]);
    assert.equal((await session.attach()).entries[0].channel, 'full');

    limitFiles(session, 'unlimited');
    await fixture.sessions.type(session.id, '\r');
    await until('the keeper to go', () => !isRunning(session.keeperPid()));
    assert.deepEqual((await session.attach()).entries, seen.entries);
    assert.match(
      await session.text(),
      /^before\n[\d\n]*\[Drover could not write \d+ bytes of this log\]\n[\d\n]*after\n$/,
    );
  });

  it('can be ended, and stays to tell of the exit until it is written', async () => {
    const session = await fixture.start('echo ready; read go');
    await session.printed('ready');
    limitFiles(session, 0);
    const exit = await fixture.sessions.end(session.id);
    assert.deepEqual([exit.cause, isRunning(session.keeperPid())], ['ended', true]);
    assert.deepEqual(await (await session.attach()).exit(), exit);

    limitFiles(session, 'unlimited');
    await until('the keeper to go', () => !isRunning(session.keeperPid()));
    assert.deepEqual(await (await session.attach()).exit(), exit);
  });
});
