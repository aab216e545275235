import assert from 'node:assert/strict';
import { HOUR_MS } from '../../src/base/time';
import { DONE, GOAL, longJob, reviewed, stepOf } from '../respawn/long-job';
import { held, turn, useFakeDrover } from '../support/fake-engine';

const quick = { clearAbove: 0, init: false };
const stepsOf = (job) => job.turns.map(({ step }) => step).join(' ');
const never = new Promise(() => {});
const changedOn = async ({ git, repo }, branch) =>
  (await git.at(repo).changes('trunk', branch)).map(({ path }) => path);

describe('respawn', () => {
  const start = useFakeDrover();
  const commands = { 'echo Guide >> CLAUDE.md': { writes: { 'CLAUDE.md': 'Guide\n' } } };

  it('accepts a plan, leaves a question for the user, and brings the answer across the clear', async () => {
    const job = longJob(2, (number, request) => {
      if (number > 1) return undefined;
      const seen = request.results.join('\n');
      if (seen.includes('Tabs'))
        return turn(
          { write: { path: 'piece-1.txt', content: '1' } },
          'One is in.',
        )({ results: /piece-1/.test(seen) ? [1] : [] });
      return /approved/i.test(seen)
        ? { ask: [{ question: 'Which indent?', options: ['Spaces', 'Tabs'] }] }
        : { plan: 'First one piece, then the other.' };
    });
    const drover = await start({ script: job.script });
    const id = await drover.add({ prompt: GOAL, permissions: 'plan', plans: 'accept', respawn: quick });

    await drover.reach(id, 'waiting');
    const [question] = await drover.api.questions({ task: id });
    assert.deepEqual([question.kind, question.text, question.deadline], ['question', 'Which indent?', undefined]);
    const plan = (await drover.api.timeline({ task: id })).find(({ kind }) => kind === 'plan');
    assert.match(plan.detail, /First one piece/);
    await drover.answer(id, 'Tabs');
    await drover.reach(id, 'review');
    assert.match(job.of('work')[1].prompt, /Which indent\?\s+Answer: Tabs/);
    job.assertFreshContexts();
  });

  it('opens the breaker on an agent that only claims progress, whatever its notes say', async () => {
    const job = longJob(9, () => 'Excellent progress, nearly there.');
    const notes = (request) =>
      turn({ write: { path: 'HANDOVER.md', content: `${job.turns.length}` } }, 'Noted.')(request);
    const script = (request) => [job.script(request), notes(request)][Number(stepOf(request) === 'update')];
    const drover = await start({ script, commands });
    const id = await drover.add({ prompt: GOAL, allowTools: 'Bash', respawn: 'overnight', check: 'false' });

    const task = await drover.reach(id, 'waiting');
    const [question] = await drover.api.questions({ task: id });
    assert.match(question.text, /3 cycles in a row have made no progress/);
    assert.deepEqual([task.respawn, question.deadline], [{ phase: 'tripped', cycle: 2 }, undefined]);
    assert.deepEqual(
      job.of('work').map(({ prompt }) => /made no progress/.test(prompt)),
      [false, false, true],
    );
    await drover.answer(id, 'Review it as it is');
    const { branch } = await drover.reach(id, 'review');
    assert.deepEqual(await changedOn(drover, branch), []);
  });

  it('repeats no step across engine restarts, and fails as unfinished with its work committed', async () => {
    const job = longJob(9);
    const drover = await start({ script: job.script, commands });
    const id = await drover.add({ prompt: GOAL, allowTools: 'Bash', respawn: { maxCycles: 1, clearAbove: 0 } });
    for (const turns of [2, 3, 4]) {
      await drover.until(
        () => drover.describe(id),
        () => job.turns.length >= turns,
      );
      await drover.restart();
    }
    const { reason, branch } = await drover.reach(id, 'failed');
    assert.deepEqual([reason, stepsOf(job)], ['unfinished', 'work update init work']);
    assert.deepEqual(await changedOn(drover, branch), ['piece-1.txt', 'piece-2.txt']);
    job.assertFreshContexts();
  });

  it('is switched on mid-turn, cycles on request, pauses, resumes and stops', async () => {
    const [second, third] = [held(), held()];
    const job = longJob(9, (number) => [never, second.reply, third.reply][number - 1]);
    const drover = await start({ script: job.script });
    const id = await drover.add({ prompt: GOAL });
    const command = (action, options = undefined) => drover.api.respawn({ task: id, action, options });
    const working = (turns) =>
      drover.reach(id, ({ session }) => job.of('work').length === turns && session?.activity === 'working');

    await working(1);
    await assert.rejects(command('pause'), /Respawn is not on/);
    await assert.rejects(command('start', 'overnite'), /Did you mean "overnight"/);
    await command('start', { update: false, init: false });
    await command('now');
    await working(2);
    assert.deepEqual(job.of('work')[1].prompts.length, 1, 'Respawn Now clears even a small context');

    assert.equal((await command('pause')).respawn.phase, 'paused');
    second.release('More to do.');
    assert.equal((await drover.reach(id, 'waiting')).reason, 'paused');
    assert.equal((await drover.api.report()).tasks[0].next, 'resume');
    assert.match(
      (await drover.api.send({ task: id, text: 'Mind the gate.' })).detail,
      /follow-up waits until you resume/,
    );
    await command('resume');
    await working(3);
    assert.ok(drover.model.requests.some(({ prompt }) => prompt.includes('Mind the gate.')));
    await command('stop');
    third.release('Stopped here.');
    assert.deepEqual([(await reviewed(drover, id)).summary, stepsOf(job)], ['Stopped here.', 'work work other work']);
  });

  it('interrupts a turn that is stuck, and recovers', async () => {
    const drover = await start({ script: ({ prompt }) => (/was interrupted/.test(prompt) ? DONE : never) });
    const id = await drover.add({
      prompt: GOAL,
      respawn: { update: false, clear: false, init: false, stuckAfter: '30m' },
    });
    const task = await reviewed(drover, id, HOUR_MS);
    const told = (await drover.api.timeline({ task: id })).filter(({ text }) => text.startsWith('No file has changed'));
    assert.deepEqual(
      told.slice(0, 2).map(({ kind }) => kind),
      ['warning', 'decision'],
    );
    assert.equal(task.warning, undefined);
  });

  it('compacts in place of the clear, between the two thresholds', async () => {
    const job = longJob(2);
    const drover = await start({ script: job.script, commands });
    await reviewed(
      drover,
      await drover.add({ prompt: GOAL, allowTools: 'Bash', respawn: { compactAbove: 0, clearAbove: '90%' } }),
    );
    assert.equal(drover.model.requests.filter(({ kind }) => kind === 'compact').length, 1);
    assert.match(job.of('work')[1].history, /A summary of the work so far/);
    assert.match(job.of('work')[1].prompt, /marker-1-/);
  });

  it('takes over an interactive session, and hands it back when the job is done', async () => {
    const job = longJob(2);
    const drover = await start({ script: job.script });
    const { id } = await drover.api.newSession({ folder: drover.repo });
    await drover.reach(id, 'waiting');
    await drover.api.send({ task: id, text: GOAL });
    await drover.reach(id, ({ state, diff }) => state === 'waiting' && diff?.files === 1);
    await drover.api.respawn({ task: id, action: 'start', options: quick });
    const task = await drover.reach(id, ({ state, respawn }) => state === 'waiting' && respawn.phase === 'ended');
    assert.deepEqual([task.reason, stepsOf(job)], ['idle', 'work update work']);
    job.assertFreshContexts();
  });

  it('resumes an agent that is killed, and starts afresh with the note when its conversation has gone', async () => {
    const job = longJob(9, (number) => (number === 1 ? undefined : number === 2 ? never : DONE));
    const resumes = ({ prompt, prompts }) => /cut off/.test(prompt) && prompts.length > 1;
    const drover = await start({ script: (request) => (resumes(request) ? never : job.script(request)) });
    const id = await drover.add({ prompt: GOAL, respawn: quick });

    await drover.until('the second turn of work', () => job.of('work').length === 2);
    drover.processes().at(-1).kill();
    await drover.until('the resumed turn', () => resumes(drover.model.requests.at(-1)));
    assert.match(drover.model.requests.at(-1).history, /marker-1-/);

    drover.conversations.clear();
    drover.processes().at(-1).kill();
    await reviewed(drover, id);
    const { prompts } = job.of('work').at(-1);
    assert.equal(prompts.length, 1);
    assert.match(prompts[0], /numbered pieces[^]*marker-1-[^]*When the whole job is done/);
  });
});
