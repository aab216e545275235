import assert from 'node:assert/strict';
import { UnclearSessions } from '../../src/engine/turn/unclear-sessions';

describe('a screen that no rule knows, with the judge switched off', () => {
  /** The session shows `activity` by the time that its task's variables have been read. */
  async function askedIfItBecomes(activity) {
    const agent = { id: 's', reading: { activity: 'unknown' }, session: { screenTail: () => ({ text: '' }) } };
    const asked = [];
    const unclear = new UnclearSessions({
      notifier: { next: () => new Promise(() => {}) },
      live: { of: () => agent },
      judge: { consider: async () => ({ verdict: 'off', reason: 'it is off' }) },
      environments: { of: async () => (agent.reading = { activity }), secrets: async () => [] },
      questions: { ask: async (_task, { lapses }) => asked.push(lapses.activity) },
    });
    const run = { task: { agent: { name: 'claude' } }, turn: {}, park: (waiting) => waiting };
    await unclear.judgeScreen(run, new AbortController().signal);
    return asked;
  }

  it('is put to the user only if the session has not moved on meanwhile', async () => {
    assert.deepEqual([await askedIfItBecomes('unknown'), await askedIfItBecomes('idle')], [['unknown'], []]);
  });
});
