import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../src/host/connect';
import { elect } from '../../src/host/election';
import { prepareHome } from '../../src/host/home';
import { writeDurably } from '../../src/store/disk';
import { closeWithSnapshot, open, recordingLogger, sampleTask } from '../store/samples';
import { until } from '../support/until';
import { awkwardFolder, dist, env } from './fixture';

const never = new AbortController().signal;

describe('hosting on this system', () => {
  for (const [when, electAll] of Object.entries({
    'at the same moment': (candidate) => Promise.all([1, 2, 3, 4].map(candidate)),
    'one after another': async (candidate) => [await candidate(), await candidate(), await candidate()],
  })) {
    it(`elects one of the candidates that come ${when}, and another once that has gone`, async () => {
      const home = await prepareHome(awkwardFolder());
      for (let term = 0; term < 2; term++) {
        const results = await electAll(() => elect(home, never));
        const locks = results.flatMap(({ lock }) => lock ?? []);
        for (const lock of locks) lock.release();
        await Promise.all(results.map(({ socket }) => once(socket.destroy(), 'close')));
        assert.equal(locks.length, 1);
      }
    });
  }

  it('reaches a host in another process, and takes over with what that had saved when it is killed', async () => {
    const home = awkwardFolder();
    const environment = { ...env, HOME: home, USERPROFILE: home, DROVER_HOME: join(home, 'state') };
    const host = spawn(process.execPath, [join(dist, 'drover.cjs'), 'serve'], { env: environment });
    let [said, connection] = [''];
    for (const stream of [host.stdout, host.stderr]) stream.on('data', (text) => (said += text));
    try {
      await until(
        () => `the host to start: ${said}`,
        () => said.includes('Keeping the queue moving'),
      );
      connection = await connect({ dist, environment, logger: recordingLogger(), dispatch: false });
      const { api } = connection;
      assert.deepEqual(
        (await api.queue()).dispatchers.map(({ pid }) => pid),
        [host.pid],
      );
      await api.pauseQueue({ paused: true });
      host.kill('SIGKILL');
      await once(host, 'exit');
      const { dispatchers, paused } = await api.queue();
      assert.deepEqual({ dispatchers, paused }, { dispatchers: [], paused: true });
    } finally {
      host.kill('SIGKILL');
      await connection?.close();
    }
  });

  it('opens the store again from its journal, and from its snapshots', async () => {
    const home = awkwardFolder();
    const saved = [];
    for (const close of [(store) => store.close(), closeWithSnapshot, closeWithSnapshot, (store) => store.close()]) {
      const store = await open(home);
      for (const task of saved) assert.deepEqual(store.task(task.id), task);
      assert.deepEqual(store.notices, []);
      saved.push(sampleTask(`t${saved.length}`, { summary: 'long '.repeat(5000) }));
      store.write({ tasks: saved.slice(-1) });
      await store.save();
      await close(store);
    }
  });

  it('replaces a file that a reader has open for a moment', async () => {
    const path = join(awkwardFolder(), 'file');
    await writeDurably(path, 'old');
    const reader = openSync(path, 'r');
    await writeDurably(path, 'new', async () => void setTimeout(closeSync, 100, reader));
    assert.equal(readFileSync(path, 'utf8'), 'new');
  });
});
