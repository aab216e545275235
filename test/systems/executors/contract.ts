import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GOAL, longJob } from '../../respawn/long-job';
import { conversationOf } from '../../support/conversation';
import { turn } from '../../support/model';
import { git } from '../../support/scratch';
import { eventually } from './fixture';

/** Answers a task's next question. Claude Code first asks whether to trust a repository that is new to its machine. */
async function answerNext(drover, task, answer) {
  for (;;) {
    const question = await eventually(
      () => drover.describe(task),
      async () => (await drover.api.questions({ task }))[0],
    );
    const trust = question.kind === 'dialog' && question.options.find((label) => /^Yes/.test(label));
    await drover.api.answer({ question: question.id, answer: trust || answer });
    if (!trust || answer === undefined) return question;
  }
}

/** What a task can do wherever it runs, with the real Claude Code. `fields` say where that is. */
export function contract(far, where, fields, { asksForTrust = false } = {}) {
  it(`${where}: takes a question, a permission, a follow-up and a hand edit through its check, and lands`, async () => {
    const scripts = {
      'Choose a dog': turn(
        { ask: [{ question: 'Which dog?', options: ['Collie', 'Kelpie'] }] },
        ({ results }) => ({ shell: `echo ${/Collie|Kelpie/.exec(results[0])} > dog.txt` }),
        'Chose a dog.',
      ),
      'Name it': turn(
        { shell: 'cat dog.txt name.txt > both.txt && git add -A && git commit -qm "Name the dog"' },
        'Named it.',
      ),
    };
    const drover = await far.start({ script: (request) => scripts[request.prompt](request) });
    const check = 'grep Kelpie dog.txt';
    const id = await drover.add({ prompt: 'Choose a dog', permissions: 'ask', check, ...fields });

    assert.equal((await answerNext(drover, id, 'Kelpie')).text, 'Which dog?');
    assert.equal((await answerNext(drover, id, 'Allow')).kind, 'permission');
    const first = await drover.reach(id, 'review');
    assert.deepEqual([first.summary, first.check, first.executor], ['Chose a dog.', 'passed', fields.executor]);
    assert.equal(git(drover.repo, 'show', `${first.branch}:dog.txt`), 'Kelpie');

    // In a pod, the follow-up is to find the conversation in a new one.
    if (fields.executor === 'pods') await eventually('no pod', async () => (await far.cluster.pods()).length === 0);
    writeFileSync(join(first.worktree, 'name.txt'), 'Fly\n');
    await drover.api.send({ task: id, text: 'Name it' });
    assert.equal((await answerNext(drover, id, 'Allow')).kind, 'permission');
    await drover.reach(id, ({ state, summary }) => state === 'review' && summary === 'Named it.');
    assert.deepEqual(drover.model.requests.at(-1).prompts, ['Choose a dog', 'Name it']);
    assert.equal(git(first.worktree, 'log', '-1', '--format=%s'), 'Name the dog');

    await drover.api.land({ tasks: [id] });
    const landed = await drover.reach(id, 'done');
    assert.equal(readFileSync(join(drover.repo, 'both.txt'), 'utf8'), 'Kelpie\nFly\n');
    await eventually('its worktree to go', () => !existsSync(first.worktree));
    const { id: session } = landed.sessions.find(({ kind }) => kind === 'check');
    assert.match((await drover.api.output({ session })).text, /Kelpie/, 'its logs outlast its place');
    const said = (await conversationOf(drover.api, id)).filter(({ agent, kind }) => agent && kind !== 'notice');
    assert.deepEqual(
      said.map(({ text, status }) => status ?? text),
      ['done', 'Chose a dog.', 'done', 'Named it.'],
      'so does what its transcript said',
    );
  });

  it(`${where}: takes a job through a respawn cycle`, async () => {
    const job = longJob(2);
    const drover = await far.start({ script: job.script, files: { 'CLAUDE.md': 'Ours\n' } });
    const id = await drover.add({
      prompt: GOAL,
      check: 'test -f piece-2.txt',
      respawn: { maxCycles: 1, clearAbove: 0 },
      ...fields,
    });
    if (asksForTrust) await answerNext(drover, id, undefined);
    const task = await drover.reach(id, 'review');

    assert.equal(job.turns.map(({ step }) => step).join(' '), 'work update init work');
    job.assertFreshContexts();
    const touched = git(drover.repo, 'log', '--format=', '--name-only', `trunk..${task.branch}`).split('\n');
    assert.deepEqual([task.check, touched], ['passed', ['piece-2.txt', 'piece-1.txt']]);
  });
}
