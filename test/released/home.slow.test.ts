import assert from 'node:assert/strict';
import { builtCommand } from '../cli/drover';
import { conversationOf } from '../support/conversation';
import { turn } from '../support/model';
import { git, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { accountsOf } from './archive';
import { losses, missing, shapeOf } from './compare';
import { allowed, job, jobOf } from './fill-home';
import { openReleased, versions } from './releases';
import { readHome } from './stored';

const assertNone = (faults) => assert.deepEqual(faults, []);
const without = (value, ...names) => Object.fromEntries(Object.entries(value).filter(([key]) => !names.includes(key)));

/** What has to stay as it was, which leaves out wording that is made anew and all that moves on by itself. */
function lasting({ detail, questions, comments, checkpoints, patch }) {
  const { id, title, spec, attempts, branch, createdAtMs, repos, base, agent } = detail;
  if (detail.state === 'running')
    return { detail: { id, title, spec, attempts, branch, createdAtMs, repos, base, agent } };
  const ofLiveSession = ['activity', 'activitySinceMs', 'evidence', 'doing', 'usage', 'contextPercent'];
  const sessions = detail.sessions.map((each) => (each.endedAtMs ? each : without(each, ...ofLiveSession)));
  return {
    ...{ questions, comments, patch, detail: { ...without(detail, 'detail', 'session'), sessions } },
    // Their times are git's, which the archive does not move.
    checkpoints: checkpoints.map((each) => without(each, 'atMs')),
  };
}

/** Goes on with whichever job its conversation began with. */
function script(request) {
  if (request.prompt.includes('Reply with a hand-over note')) return 'Note: nearly there.';
  if (!jobOf(request)) return 'Read it all.';
  if (jobOf(request) === 'Permission')
    return turn({ shell: allowed.forTask }, { shell: allowed.inRepository }, 'Carried on.')(request);
  return ['Cycling', 'Paused'].includes(jobOf(request)) ? 'Carried on.\nDROVER_TASK_COMPLETE' : 'Carried on.';
}

for (const version of versions()) {
  describe(`a home that ${version} left`, function () {
    this.timeout(240_000);
    before(builtCommand);

    describe('when it is opened', () => {
      let old, now;
      before(async () => {
        old = await openReleased(version);
        await old.settle();
        now = await readHome(old.api);
      });
      after(() => old?.close());

      it('has every task whole, with its sessions, questions, comments, checkpoints and changes', () => {
        assert.deepEqual(Object.keys(now.tasks).sort(), Object.keys(old.told.tasks).sort());
        const faults = Object.entries(old.told.tasks).flatMap(([title, task]) => [
          ...losses(lasting(task), now.tasks[title], title),
          ...losses(task.timeline, now.tasks[title].timeline.slice(0, task.timeline.length), `${title}.timeline`),
        ]);
        assertNone([...faults, ...old.errors]);
      });

      it('has a conversation for each task, with every prompt, final message and question once', async () => {
        const kinds = new Set();
        for (const [title, { detail, timeline }] of Object.entries(old.told.tasks)) {
          const entries = await conversationOf(old.api, detail.id);
          for (const { kind } of entries) kinds.add(kind);
          const told = (kind) => timeline.filter((note) => note.kind === kind).map((note) => note.detail ?? note.text);
          const shown = (kind) => entries.filter((entry) => entry.kind === kind).map(({ text }) => text);
          const answers = entries.map(({ question }) => question?.answer);
          const prompts = told('prompt').filter((text) => !answers.includes(text));
          assert.deepEqual(shown('prompt').slice(0, prompts.length), prompts, title);
          assert.deepEqual(shown('reply').slice(0, told('message').length), told('message'), title);
          assert.equal(
            entries.filter(({ kind, question }) => kind === 'question' && question).length,
            told('question').length,
            title,
          );
          assert.equal(shown('question').length, told('question').length, title);
        }
        for (const kind of ['prompt', 'reply', 'tool', 'question', 'decision']) assert.ok(kinds.has(kind), kind);
      });

      it('has its events, settings, pause, holds and spending', () => {
        const { events, settings, queue, spend } = old.told;
        assertNone(losses(events, now.events.slice(0, events.length), 'events'));
        assertNone(losses(settings, now.settings, 'settings'));
        assertNone(losses(without(queue, 'dispatching', 'spentTodayUsd'), now.queue, 'queue'));
        const total = (days) => days.reduce((sum, { costUsd = 0 }) => sum + costUsd, 0);
        assert.ok(total(now.spend) >= total(spend), `${total(now.spend)} is less than ${total(spend)}`);
      });

      it('has the logs of its commands and agents', async () => {
        const logOf = async (title, kind) => {
          const { id } = old.told.tasks[title].detail.sessions.findLast((each) => each.kind === kind);
          return (await old.api.output({ session: id })).text;
        };
        assert.match(await logOf('Done', 'run'), /^1\s+2\s[^]*\s3000\s*$/);
        assert.match(await logOf('Turn ended unseen', 'agent'), /unseen\.txt/);
      });

      it('knows a call that is made again, and an account that is held', async () => {
        const { api, repo: folder, env, idOf } = old;
        const source = { value: { title: 'Behind the pause', steps: [{ run: 'true' }] } };
        const [again] = await api.submit({ folder, source, concurrency: 1, key: 'a-key-of-my-own' });
        assert.equal(again.id, idOf('Behind the pause'));

        await api.pauseQueue({ paused: false });
        const reasonFor = async (environment) =>
          (await api.submit({ folder, source: { value: job('New') }, environment }))[0].reason;
        assert.equal(await reasonFor(accountsOf(env).limited), 'limit');
        assert.notEqual(await reasonFor(env), 'limit');
      });
    });

    describe('when work goes on in it', () => {
      let old, api;
      const events = [];
      before(async () => {
        old = await openReleased(version, { dispatch: true, script });
        api = old.api;
        api.subscribe((event) => events.push(event), old.told.events.at(-1).seq);
        await api.pauseQueue({ paused: false });
      });
      after(() => old?.close());

      const act = (method, title, rest = {}) => api[method]({ task: old.idOf(title), ...rest });
      const answer = (title, answer) => api.answer({ question: old.told.tasks[title].questions[0].id, answer });
      const reach = (title, wanted) =>
        until(
          async () => `${title} to be ${wanted}: ${JSON.stringify(await act('timeline', title, { limit: 8 }))}`,
          async () => {
            const task = await act('get', title);
            if ([task.state, task.reason].includes(wanted)) return task;
            assert.notEqual(task.state, 'failed', `${title} failed: ${task.detail}`);
          },
          120_000,
        );
      const fileOf = ({ branch }, path) => git(old.repo, 'show', `${branch}:${path}`);
      const promptsOf = (title) =>
        old.model.requests
          .filter((each) => jobOf(each) === title && each.results.length === 0)
          .map(({ prompt }) => prompt);
      /** The agent still had its conversation, and was told one new thing. */
      async function resumedWith(title, pattern) {
        const task = await reach(title, 'review');
        const { prompts } = old.model.requests.find((each) => jobOf(each) === title);
        assert.deepEqual([task.attempts, task.summary, prompts.length > 1], [1, 'Carried on.', true]);
        assert.equal(promptsOf(title).length, 1);
        assert.match(promptsOf(title)[0], pattern);
        return task;
      }

      it('takes up commands where they were, and runs none twice', async () => {
        assert.equal(fileOf(await reach('Step ended unseen', 'review'), 'steps.txt'), 'first\nsecond made-up-token');
        assert.match((await reach('In a step', 'failed')).detail, /interrupted/);
        assert.deepEqual((await act('patch', 'In a step')).match(/^\+ran$/gm), ['+ran']);
        await reach('Behind the pause', 'done');
      });

      it('finishes the landing, without checking again', async () => {
        const { landed, sessions } = await reach('Landing', 'done');
        const checks = (all) => all.filter(({ kind }) => kind === 'check').length;
        assert.deepEqual([landed, checks(sessions)], [true, checks(old.told.tasks.Landing.detail.sessions)]);
        assert.equal(git(old.repo, 'ls-files', 'landing.txt'), 'landing.txt');
      });

      it('reads the end of a turn from its journal, and sends nothing', async () => {
        const { summary } = await reach('Turn ended unseen', 'review');
        assert.deepEqual([summary, promptsOf('Turn ended unseen')], ['Wrote unseen.txt.', []]);
      });

      it('resumes a turn that was cut off, and then sends its follow-up', async () => {
        assert.equal(fileOf(await reach('In a turn', 'review'), 'half.txt'), 'one\ntwo\nthree');
        const [resumed, ...rest] = promptsOf('In a turn');
        assert.match(resumed, /cut off/);
        assert.deepEqual(rest, ['Then tidy up.']);
      });

      it('carries respawn on, from the middle of a cycle and from a pause', async () => {
        await act('respawn', 'Paused', { action: 'resume' });
        const { branch } = await reach('Cycling', 'review');
        assert.equal(git(old.repo, 'diff', '--name-only', `trunk...${branch}`), 'piece-1.txt\npiece-2.txt');
        assert.equal(fileOf(await reach('Paused', 'review'), 'paused.txt'), 'one\ntwo\nthree');
      });

      it('delivers the answers to its questions, and keeps its standing permissions', async () => {
        const answers = { 'Step question': 'Blue', Question: 'Tabs', Plan: 'Approve', Permission: 'Allow' };
        for (const [title, text] of Object.entries(answers)) await answer(title, text);
        assert.equal(fileOf(await reach('Step question', 'review'), 'answer.txt'), 'Blue');
        await resumedWith('Question', /Which indent[^]*Tabs/);
        await resumedWith('Plan', /Approve/);
        assert.equal(fileOf(await resumedWith('Permission', /Allow/), 'for-the-repository'), '');
      });

      it('lets held accounts go on', async () => {
        await reach('Limited', 'limit');
        await api.releaseHolds();
        await answer('Logged out', 'Try again');
        for (const title of ['Limited', 'Logged out']) assert.equal((await reach(title, 'review')).attempts, 1);
      });

      it('takes follow-ups, and sends the comment that had not been sent', async () => {
        await act('send', 'Interrupted', { text: 'Go on.' });
        await act('requestChanges', 'Reviewed');
        await act('finish', 'Interactive');
        await resumedWith('Interrupted', /Go on\./);
        await resumedWith('Reviewed', /«deux»/);
        assert.doesNotMatch(promptsOf('Reviewed')[0], /Count further/);
        assert.equal(fileOf(await reach('Interactive', 'review'), 'interactive.txt'), 'one\ntwo\nthree');
      });

      it('retries, restores and starts the rest', async () => {
        writeFiles(old.env.HOME, { mended: '' });
        await act('retry', 'Failed');
        for (const title of ['Backing off', 'Later', 'Yearly']) await act('runNow', title);
        for (const title of ['Removed', 'Discarded']) await act('restore', title);
        assert.equal((await reach('Failed', 'done')).attempts, 3);
        assert.equal((await reach('Backing off', 'done')).attempts, 2);
        for (const title of ['Later', 'Yearly']) await reach(title, 'done');
        await reach('Follower', 'review');
        assert.equal(fileOf(await reach('Removed', 'review'), 'removed.txt'), 'kept');
        assert.equal(fileOf(await reach('Discarded', 'review'), 'discarded.txt'), 'kept');

        await act('retry', 'Cancelled');
        await reach('Cancelled', 'waiting');
        await act('skipStep', 'Cancelled');
        await reach('Cancelled', 'done');
        await act('cancel', 'Draft');
      });

      it('tells of it all in the released events, and logs no error', async () => {
        const types = [...new Set(old.told.events.map(({ type }) => type))];
        const shapes = (all, type) => all.filter((event) => event.type === type).map((event) => shapeOf(event));
        const unseen = () => types.filter((type) => shapes(events, type).length === 0);
        await until(
          () => `the events ${unseen()}`,
          () => unseen().length === 0,
        );
        const faults = types.flatMap((type) => {
          const always = shapes(old.told.events, type).reduce((one, other) => one.filter((at) => other.includes(at)));
          return missing(always, shapes(events, type).flat()).map((field) => `${type} no longer has ${field}`);
        });
        assertNone([...faults, ...old.errors]);
      });
    });
  });
}
