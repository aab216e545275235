import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from '../support/scratch';
import { byStillness, castFile, labelsIn, median, recordings, replayed, score } from './scoring';

const labelled = labelsIn(recordings);

function cast(text: string) {
  const file = join(scratch(), 'session.cast');
  writeFileSync(file, text);
  return file;
}

describe('Replaying recordings, on the screen alone', () => {
  const replay = (name: string) => replayed(name.split('-')[0], castFile(recordings, name));
  const scores = new Map();
  async function scoreOf(name: string) {
    if (!scores.has(name)) scores.set(name, score(await replay(name), labelled[name]));
    return scores.get(name);
  }

  for (const name of Object.keys(labelled))
    it(`reads ${name}`, async () => {
      const { missed, falselyIdle, flashes, delays } = await scoreOf(name);
      const late = delays.filter((seconds) => seconds > 1);
      assert.deepEqual({ missed, falselyIdle, flashes, late }, { missed: [], falselyIdle: [], flashes: [], late: [] });
    });

  it('sees a finished turn in a median of half a second', async () => {
    const delays = [];
    for (const name of Object.keys(labelled)) delays.push(...(await scoreOf(name)).delays);
    assert.ok(median(delays) <= 0.5, `${median(delays)} s`);
  });

  it('is scored by a measure that the guess from stillness fails', () => {
    const name = 'claude-plan.cast';
    const { missed, falselyIdle, delays } = score(byStillness(castFile(recordings, name)), labelled[name]);
    assert.deepEqual([falselyIdle, missed.slice(0, 1)], [[[5.97, 13.99, 'plan']], [[5.97, 13.99, 'plan']]]);
    assert.ok(delays[0] > 1);
  });

  it('reads Claude Code as well with its title switched off', async () => {
    for (const name of Object.keys(labelled).filter((each) => each.startsWith('claude'))) {
      const untitled = readFileSync(castFile(recordings, name), 'utf8').replace(/\\u001b\]0;.*?\\u0007/g, '');
      const { missed, falselyIdle, flashes } = score(await replayed('claude', cast(untitled)), labelled[name]);
      assert.deepEqual([name, missed, falselyIdle, flashes], [name, [], [], []]);
    }
  });

  it("gives a limit's reset in the log's own time", async () => {
    const limit = (await replay('claude-limit-subscription.cast')).find(({ activity }) => activity === 'limit');
    assert.equal(limit.resetsAt, '2026-12-25T04:06:00.000Z');
  });

  it('says only working or unknown of a CLI with no rules, and bears a log that was cut off', async () => {
    const file = cast(
      '{"version":2,"width":80,"height":24}\n[1,"o","> "]\n[9,"r","0x9"]\n[20,"o","done"]\n[21,"o","ha',
    );
    const lines = (await replayed('generic', file)).map(({ t, activity }) => `${t} ${activity}`);
    assert.deepEqual(lines, ['0 starting', '1 working', '4 unknown', '20 working']);
  });

  it("takes a notification that matches a profile's pattern for the end of that turn alone", async () => {
    const events = [
      [1, 'o', 'thinking'],
      [2, 'o', '\x1b]9;Turn complete\x07'],
      [10, 'o', ' more'],
      [30, 'i', ''],
    ];
    const file = cast(
      [{ version: 2, width: 80, height: 24 }, ...events].map((line) => JSON.stringify(line)).join('\n'),
    );
    const lines = await replayed('mine', file, { profiles: { mine: { patterns: { ready: 'Turn complete' } } } });
    assert.deepEqual(
      lines.map(({ activity }) => activity),
      ['starting', 'working', 'idle', 'working', 'unknown'],
    );
  });

  it('refuses a missing file, a file of another kind and an unknown agent', async () => {
    await assert.rejects(replayed('claude', join(scratch(), 'none.cast')), { code: 'bad_recording' });
    await assert.rejects(replayed('claude', scratch()), { code: 'bad_recording' });
    await assert.rejects(replayed('claude', cast('hello')), { code: 'bad_recording', message: /asciicast/ });
    await assert.rejects(replayed('constructor', cast('')), { code: 'agent_unknown', message: /claude, codex/ });
  });
});
