import assert from 'node:assert/strict';
import { useDrover } from '../support/engine';
import { git } from '../support/scratch';
import { GOAL, longJob, reviewed } from './long-job';

const full = process.env.DROVER_TEST_FULL === '1';

describe('respawn cycles with the real CLIs', () => {
  const start = useDrover();

  for (const [agent, cycles] of [
    ['claude', full ? 20 : 2],
    ['codex', full ? 3 : 1],
    ['gemini', full ? 3 : 1],
  ])
    it(`${agent}: gives an empty context the goal and the note in each full cycle, of ${cycles}`, async function () {
      const timeoutMs = 120_000 + cycles * 30_000;
      this.timeout(timeoutMs + 20_000);
      const job = longJob(cycles + 1);
      const drover = await start({ script: job.script, files: { 'CLAUDE.md': 'Ours\n' } });
      const check = `ls piece-*; test -f piece-${cycles + 1}.txt`;
      const id = await drover.add({ agent, prompt: GOAL, check, respawn: { maxCycles: cycles, clearAbove: 0 } });
      const task = await reviewed(drover, id, timeoutMs);

      assert.equal(job.turns.map(({ step }) => step).join(' '), `work${' update init work'.repeat(cycles)}`);
      job.assertFreshContexts();
      const pieces = Array.from({ length: cycles + 1 }, (_, index) => `piece-${index + 1}.txt`);
      const touched = git(drover.repo, 'log', '--format=', '--name-only', `trunk..${task.branch}`).split('\n');
      assert.deepEqual(touched.reverse(), pieces, "init's file is in no commit");
      assert.equal(git(task.worktree, 'status', '--porcelain'), '');
      assert.deepEqual([task.summary, task.check, task.respawn.cycle], ['Every piece is written.', 'passed', cycles]);
      assert.equal(task.sessions.filter(({ kind }) => kind === 'agent').length, 1);

      const records = drover.events.filter(({ type }) => type === 'respawn.cycle');
      assert.deepEqual(
        records.map(({ cycle, outcome, diff, tokens }) => [cycle, outcome, diff.files, tokens > 0]),
        pieces.slice(1).map((_, index) => [index + 1, 'progress', index + 1, true]),
      );
    });
});
