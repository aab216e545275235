import assert from 'node:assert/strict';
import timers from '@sinonjs/fake-timers';
import { Watchdog } from '../../src/keeper/process/watchdog';

describe('the watchdog', () => {
  let clock, causes, watchdog;
  beforeEach(() => {
    clock = timers.install({ toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] });
    causes = [];
    watchdog = new Watchdog((cause) => causes.push(cause));
  });
  afterEach(() => clock.uninstall());

  it('counts silence from the latest output', () => {
    watchdog.limit({ silenceMs: 1000 });
    for (let beat = 0; beat < 10; beat++) {
      clock.tick(999);
      watchdog.heard();
    }
    clock.tick(999);
    assert.deepEqual(causes, []);
    clock.tick(1);
    assert.deepEqual(causes, ['silence']);
  });

  it('counts silence from when the last watcher left, and has no timer meanwhile', async () => {
    let leave;
    watchdog.watchedUntil(new Promise((resolve) => (leave = resolve)));
    watchdog.limit({ silenceMs: 1000 });
    assert.equal(clock.countTimers(), 0);
    clock.tick(5000);
    leave();
    await clock.tickAsync(999);
    assert.deepEqual(causes, []);
    clock.tick(1);
    assert.deepEqual(causes, ['silence']);
  });

  it('waits on when its timer fires before the deadline', () => {
    watchdog.limit({ deadlineAtMs: 1000 });
    clock.setSystemTime(-500);
    clock.tick(1499);
    assert.deepEqual(causes, []);
    clock.tick(1);
    assert.deepEqual(causes, ['deadline']);
  });
});
