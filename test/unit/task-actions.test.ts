import assert from 'node:assert/strict';
import { allows } from '../../src/core/task/actions';
import { taskView } from './editor/views';

describe('a follow-up is offered', () => {
  const offered = (fields) => allows(taskView('t', { attempts: 1, ...fields }), 'sendFollowUp');

  it('from the start of the work until its review or failure, also while the task is back in the queue', () => {
    const states = ['draft', 'queued', 'running', 'waiting', 'review', 'done', 'failed', 'cancelled'];
    assert.deepEqual(
      states.filter((state) => offered({ state })),
      ['queued', 'running', 'waiting', 'review', 'failed'],
    );
  });

  it('not to a task that has yet to start, is landing or was removed', () => {
    const tasks = [{ attempts: 0 }, { state: 'running', phase: 'landing' }, { state: 'review', shelf: 'removed' }];
    assert.deepEqual(tasks.map(offered), [false, false, false]);
  });
});
