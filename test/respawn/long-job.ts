// A scripted model that does a job one piece a turn, and remembers what each context held.
import assert from 'node:assert/strict';
import { presets } from '../../src/core/respawn/options';
import { turn } from '../support/model';

export const GOAL = 'Write the numbered pieces, one a turn.';
export const DONE = `Every piece is written.\n${presets.default.options.phrase}`;

const initWrites = {
  claude: { shell: 'echo Guide >> CLAUDE.md' },
  codex: { write: { path: 'AGENTS.md', content: 'Guide\n' } },
  gemini: { write: { path: 'GEMINI.md', content: 'Guide\n' } },
};

export function stepOf({ prompt }) {
  if (prompt.includes('When the whole job is done') || prompt.includes(GOAL)) return 'work';
  if (prompt.includes('Reply with a hand-over note')) return 'update';
  return /(CLAUDE|AGENTS|GEMINI)\.md|^\/init/.test(prompt) ? 'init' : 'other';
}

/** `work(number, request)` can take over a turn of work; otherwise it writes `piece-N.txt`, and the last says so. */
export function longJob(pieces, work = () => undefined) {
  const job = {
    /** The first request of each turn, as `{step, ...request}`. */
    turns: [],
    of: (step) => job.turns.filter((each) => each.step === step),
    script(request) {
      if (request.kind !== 'turn') return '<summary>A summary of the work so far.</summary>';
      const step = stepOf(request);
      if (request.results.length === 0) job.turns.push({ step, ...request });
      const number = job.of('work').length;
      if (step === 'update') return `Note: piece ${number} is in (marker-${number}-).`;
      if (step === 'init') return turn(initWrites[request.cli], 'Wrote the guide.')(request);
      const write = { write: { path: `piece-${number}.txt`, content: `${number}\n` } };
      return work(number, request) ?? turn(write, number < pieces ? `secret-${number}- is written.` : DONE)(request);
    },

    /** Each kickstart met a context with nothing of the work before it, but the goal and the latest note. */
    assertFreshContexts() {
      job
        .of('work')
        .slice(1)
        .forEach(({ prompt, history }, index) => {
          assert.doesNotMatch(history, /secret-\d+-/, `cycle ${index + 1} did not empty the context`);
          assert.deepEqual([...new Set(history.match(/marker-\d+-/g))], [`marker-${index + 1}-`]);
          assert.ok(prompt.includes(GOAL) && prompt.includes(`piece-${index + 1}.txt (added)`), prompt);
        });
    },
  };
  return job;
}

/** Waits for review, and gives up at once if the task stops to ask instead. */
export async function reviewed(drover, id, timeoutMs = 100_000) {
  const task = await drover.reach(id, ({ state, reason }) => state === 'review' || reason === 'question', timeoutMs);
  assert.equal(task.state, 'review', await drover.describe(id));
  return task;
}
