import assert from 'node:assert/strict';
import { getEventListeners, once } from 'node:events';
import { readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import FakeTimers from '@sinonjs/fake-timers';
import { MAX_MESSAGE_BYTES } from '../../src/api/wire';
import { DroverError } from '../../src/base/errors';
import { elect } from '../../src/host/election';
import { scratch } from '../support/scratch';
import { until } from '../support/until';
import { member } from './stand-in';

const echo = (params) => params;
const never = () => new Promise(() => {});

describe('the Api over its socket', () => {
  let home;
  const members = [];
  const add = async (options = {}) => members[members.push(await member(home, options)) - 1];
  beforeEach(() => (home = scratch('home')));
  afterEach(() => Promise.all(members.splice(0).map(({ connection }) => connection.close())));

  function rawClient() {
    const socket = connect(join(home, 'run', readdirSync(join(home, 'run'))[0]));
    const lines = createInterface(socket).on('error', () => {});
    const closed = new Promise((resolve) => socket.on('error', () => {}).once('close', resolve));
    async function request(method, params = {}) {
      socket.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })}\n`);
      return JSON.parse((await once(lines, 'line'))[0]);
    }
    return { socket, closed, request };
  }

  describe('a call', () => {
    it('gets a key, the environment and the defaults, unless it has its own', async () => {
      await add({ handlers: { retry: echo, timeline: echo } });
      const { api } = await add({ environment: { MINE: '1' } });
      const [first, second] = [await api.retry({ task: 'a' }), await api.retry({ task: 'a' })];
      assert.deepEqual(first.environment, { MINE: '1' });
      assert.notEqual(first.key, second.key);
      const own = { task: 'a', key: 'k', environment: {} };
      assert.deepEqual(await api.retry(own), own);
      assert.deepEqual(await api.timeline({ task: 'a' }), { task: 'a', limit: 1000 });
    });

    it('is made again without `rescan` if the host is too old to know that field', async () => {
      const list = ({ rescan }) =>
        rescan ? ['listed'] : Promise.reject(new DroverError('invalid_params', 'Unknown.'));
      const { api } = await add({ handlers: { list } });
      assert.deepEqual(await api.list({ rescan: false }), ['listed']);
      await assert.rejects(api.list({ rescan: false, limit: 0 }), { code: 'invalid_params' });
    });

    it('passes plain JSON, in the hosting process too', async () => {
      const kept = { at: new Date(0), absent: undefined, list: [] };
      const { api, connection } = await add({ handlers: { get: () => kept, endSession: () => {} } });
      assert.equal(connection.hosting, true);
      assert.deepEqual(await api.get({ task: 'a' }), { at: '1970-01-01T00:00:00.000Z', list: [] });
      assert.equal(await api.endSession({ session: 'a' }), undefined);
    });

    it('is refused with the field at fault', async () => {
      const { api } = await add();
      await assert.rejects(api.get({ task: 1 }), { code: 'invalid_params', message: /get: task: .*string/ });
      await assert.rejects(api.get({ task: 'a', tsak: 1 }), { code: 'invalid_params', message: /tsak/ });
      await assert.rejects(api.get('a'), { code: 'invalid_params', message: /must be an object/ });
      await assert.rejects(api.get({ task: 1n }), { code: 'invalid_params', message: /not plain JSON/ });
    });

    it("fails with the engine's code and data, and a fault is logged where it happened", async () => {
      const refusal = new DroverError('task_unknown', 'No task a.', { task: 'a' });
      const host = await add({ handlers: { get: () => Promise.reject(refusal), cancel: () => null.field } });
      const { api } = await add();
      await assert.rejects(api.get({ task: 'a' }), (error) => (assert.deepEqual(error, refusal), true));
      await assert.rejects(api.cancel({ task: 'a' }), { code: 'internal', message: /reading 'field'/ });
      assert.match(host.logger.lines.join(), /cancel failed: TypeError/);
    });

    it('is cancelled by its signal, or by closing its connection', async () => {
      const signals = [];
      await add({ handlers: { get: (_params, signal) => (signals.push(signal), never()) } });
      const { api, connection } = await add();
      const controller = new AbortController();
      await api.queue({}, controller.signal);
      assert.deepEqual(getEventListeners(controller.signal, 'abort'), []);

      const cancelled = assert.rejects(api.get({ task: 'a' }, controller.signal), { code: 'cancelled' });
      const closed = assert.rejects(api.get({ task: 'b' }), { code: 'connection_closed' });
      await until('both calls', () => signals.length === 2);
      controller.abort();
      await until('the first to be cancelled', () => signals[0].aborted);
      assert.equal(signals[1].aborted, false);
      await Promise.all([cancelled, closed, connection.close()]);
      await until('the second to be cancelled', () => signals[1].aborted);
      assert.deepEqual(
        signals.map(({ reason }) => reason.code === 'disconnected'),
        [false, true],
      );
    });

    it('is refused if it or its answer is too large, and the connection goes on', async () => {
      const huge = 'x'.repeat(MAX_MESSAGE_BYTES);
      const { api } = await add({ handlers: { exportTask: () => huge } });
      await assert.rejects(api.send({ task: 'a', text: huge }), { code: 'too_large' });
      await assert.rejects(api.exportTask({ task: 'a' }), { code: 'too_large' });
      assert.deepEqual(await api.queue(), { pid: process.pid });
    });
  });

  describe('the host', () => {
    it('wants a handshake first, and names both versions when they cannot talk', async () => {
      await add();
      const { request } = rawClient();
      const { error } = await request('drover/hello', { protocol: 999, version: '99.0.0' });
      assert.equal(error.data.code, 'incompatible_version');
      assert.match(error.message, /Drover 99\.0\.0 cannot talk to the engine that Drover \d+\.\d+\.\d+ is running/);
      assert.equal((await request('queue')).error.data.code, 'no_handshake');
      await request('drover/hello', { protocol: 1, version: '0.0.1' });
      assert.equal((await request('constructor')).error.data.code, 'unknown_method');
      assert.deepEqual((await request('queue')).result, { value: { pid: process.pid } });
    });

    it('drops a client that sends nonsense or an endless line, and serves the rest', async () => {
      const { api } = await add();
      for (const input of ['not JSON\n', 'null\n', Buffer.alloc(MAX_MESSAGE_BYTES + 1, 'x')]) {
        const { socket, closed } = rawClient();
        socket.write(input);
        await closed;
      }
      assert.deepEqual(await api.queue(), { pid: process.pid });
    });

    it('serves the rest while a client reads nothing, and drops that client before its backlog is large', async () => {
      const { engine, api } = await add();
      const { socket, request } = rawClient();
      await request('drover/hello', { protocol: 1, version: '0.0.1' });
      await request('drover/open', { id: 1, kind: 'changes', reset: false });
      socket.pause();
      const [watcher] = engine.watchers;
      const changes = { tasks: [], queue: { notices: ['x'.repeat(8 << 20)] }, reset: false };
      for (let sent = 0; engine.watchers.size > 0; sent++) {
        assert.ok(sent < 16, 'It has been sent 128 MB');
        watcher(changes);
        assert.deepEqual(await api.queue(), { pid: process.pid });
      }
      socket.destroy();
    });

    it('dispatches for as long as any client that asked for it is connected', async () => {
      const { engine, api } = await add();
      assert.equal(engine.dispatching, false);
      const [first, second] = [await add({ dispatch: true }), await add({ dispatch: true })];
      await first.connection.close();
      await api.queue();
      assert.equal(engine.dispatching, true);
      await second.connection.close();
      await until('dispatching to stop', () => !engine.dispatching);
    });

    it("ends a stream that is disposed of, and all of a client's when it goes", async () => {
      const { engine } = await add();
      const { api, connection } = await add();
      const [watch] = [api.watch(() => {}), api.view('s', () => {}), api.subscribe(() => {})];
      await until('the streams', () => engine.watchers.size === 1 && engine.viewers.size === 1);
      watch.dispose();
      await until('the watch to end', () => engine.watchers.size === 0);
      await connection.close();
      await until('the rest to end', () => engine.viewers.size === 0 && engine.listeners.size === 1);
    });

    it('holds a frame back until the viewer has taken the one before', async () => {
      const { engine, api } = await add();
      let [release, taken] = [undefined, false];
      api.view('s', ({ type }) => (type === 'output' ? new Promise((resolve) => (release = resolve)) : undefined));
      const [viewer] = await until('the viewer', () => engine.viewers.size && engine.viewers);
      const sent = viewer({ type: 'output', data: 'x' }).then(() => (taken = true));
      await until('the frame', () => release);
      await api.queue();
      assert.equal(taken, false);
      release();
      await sent;
    });

    it('is given up on, and not replaced, when it does not answer', async () => {
      const frozen = await elect(home, new AbortController().signal);
      const clock = FakeTimers.install({ toFake: ['setTimeout', 'clearTimeout'] });
      try {
        const refused = assert.rejects(add(), { code: 'engine_unresponsive', message: /resume or close it/ });
        while (clock.countTimers() === 0) await new Promise(setImmediate);
        clock.next();
        await refused;
      } finally {
        clock.uninstall();
        frozen.socket.destroy();
        frozen.lock.release();
      }
    });

    it('gives up the lock if its engine cannot start', async () => {
      const prepare = () => Promise.reject(new DroverError('database_newer', 'Too new.'));
      await assert.rejects(add({ prepare }), { code: 'database_newer' });
      assert.equal((await add()).connection.hosting, true);
    });
  });

  describe('a hand-over', () => {
    it('repeats a call in flight with its key, once the last engine has closed', async () => {
      const log = [];
      const first = await add({ handlers: { cancel: ({ key }) => (log.push(key), never()) } });
      const second = await add({ handlers: { cancel: echo }, dispatch: true, prepare: () => log.push('started') });
      first.engine.close = () => new Promise((resolve) => setTimeout(resolve, 50)).then(() => log.push('closed'));
      const call = second.api.cancel({ task: 'a' });
      await until('the call', () => log.length === 1);
      await first.connection.close();
      assert.deepEqual([(await call).key, 'closed', 'started'], log);
      assert.deepEqual([first.connection.hosting, second.connection.hosting], [false, true]);
      assert.equal(second.engine.dispatching, true);
    });

    it('loses and repeats no event, resets a watch, and starts a live view again', async () => {
      const first = await add();
      first.engine.emit('before');
      const { api } = await add({ prepare: (engine) => engine.emit('starting') });
      const [fromNow, fromStart, changes, frames] = [[], [], [], []];
      api.subscribe(({ task }) => fromNow.push(task));
      api.subscribe(({ task }) => fromStart.push(task), 0);
      api.subscribe(() => assert.fail('one bad listener harms no other'));
      api.watch((change) => changes.push(change));
      for (const session of ['ended', 'live']) api.view(session, ({ type, data }) => void frames.push(data ?? type));
      await until('both snapshots', () => frames.length === 2);
      await [...first.engine.viewers][0]({ type: 'end' });
      first.engine.emit('during');
      first.engine.close = async () => first.engine.emit('closing');
      await first.connection.close();

      await until('the new snapshot', () => frames.length === 4 && changes.length > 0);
      assert.deepEqual(fromNow, ['during', 'closing', 'starting']);
      assert.deepEqual(fromStart, ['before', ...fromNow]);
      assert.deepEqual(changes, [{ tasks: [], queue: { pid: process.pid }, reset: true }]);
      assert.deepEqual(frames, ['ended', 'live', 'end', 'live']);
    });

    it('reports an engine that cannot start, and recovers when one can', async () => {
      const first = await add();
      const troubles = [];
      let broken = true;
      const prepare = () => broken && Promise.reject(new DroverError('disk_full', 'Full.'));
      const { api } = await add({ prepare, onTrouble: ({ code }) => troubles.push(code) });
      await first.connection.close();
      await until('the trouble', () => troubles.length > 0);
      await assert.rejects(api.queue(), { code: 'disk_full' });
      broken = false;
      assert.deepEqual([await api.queue(), troubles], [{ pid: process.pid }, ['disk_full']]);
    });

    it('stops an engine whose store another has taken', async () => {
      let displace;
      const self = await add({ prepare: (_engine, displaced) => (displace = displaced) });
      const [old, closed] = [self.engine, []];
      old.close = async () => closed.push(old);
      displace();
      await self.api.queue();
      assert.deepEqual([closed, self.engine === old], [[old], false]);
    });
  });
});
