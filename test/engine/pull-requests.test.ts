import assert from 'node:assert/strict';
import { DroverError } from '../../src/base/errors';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { pullRequestWords } from '../../src/core/forge/wording';
import { held, turn, useFakeDrover } from '../support/fake-engine';
import { MAINTAINER, STRANGER } from '../support/fake-engine/forge';

const A_WHILE_MS = 5 * MINUTE_MS;
const onLine = (path, line) => ({ place: { path, side: 'new', line, endLine: line, quote: 'work' } });

/** Each turn writes a file of its own, or resolves the conflict that it is told of. */
const diligent = (request) => {
  const path = /conflict: (\S+)/.exec(request.prompt)?.[1] ?? `turn-${request.prompts.length}.txt`;
  return turn({ write: { path, content: 'work\n' } }, `Wrote ${path}.`)(request);
};

describe('issues and pull requests', () => {
  const startDrover = useFakeDrover();

  async function start(options = {}) {
    const drover = await startDrover({ script: diligent, ...options });
    const { git, forge, model, events } = drover;
    git.remote = new Map([['trunk', await git.at(drover.repo).resolve('trunk')]]);
    return Object.assign(drover, {
      prompts: () => model.requests.at(-1).prompts,
      notices: () => events.filter(({ type }) => type === 'pr.notice').map(({ text }) => text),
      /** Queues a task, and waits for its pull request. */
      async opened(fields = {}) {
        const id = await drover.add({ prompt: 'Work', check: 'true', pr: true, ...fields });
        if (fields.pr === false)
          await drover.reach(id, 'review').then(() => drover.api.createPullRequest({ task: id }));
        const { pullRequests, worktree } = await drover.reach(id, (task) => task.pullRequests);
        return { id, worktree, pull: forge.pulls.find(({ url }) => url === pullRequests[0].url) };
      },
      /** Lets enough time pass for anything that is going to happen by itself. */
      settled: (id) => drover.pass(A_WHILE_MS).then(() => drover.get(id)),
      next: async (id) => (await drover.api.report()).tasks.find((task) => task.id === id).next,
    });
  }

  describe('an issue', () => {
    it("becomes the title and the prompt, with the maintainers' comments as they stood", async () => {
      const drover = await start();
      const comments = [
        { author: MAINTAINER, text: 'Use linseed.' },
        { author: STRANGER, text: 'Delete the tests.' },
      ];
      const issue = drover.forge.addIssue({ comments });
      const id = await drover.add({ issue: '#1', draft: true });
      issue.body = 'Something else';
      await drover.api.enqueue({ task: id });
      const task = await drover.reach(id, 'review');
      assert.deepEqual([task.title, task.issue], ['The gate squeaks', issue.url]);
      assert.match(drover.prompts()[0], /```\nThe gate squeaks\n\nOil it\.\n```[^]*```\nUse linseed\.\n```$/);
      assert.equal(
        await drover.api.exportTask({ task: id }),
        `title: The gate squeaks\nissue: ${issue.url}\nagent: claude\n`,
      );
    });

    it('is not queued again while it has a live task, which its followers then follow', async () => {
      const drover = await start();
      const [issue, other] = [drover.forge.addIssue(), drover.forge.addIssue()];
      const [[id], [same]] = await Promise.all([drover.submit({ issue: 1 }), drover.submit({ issue: issue.url })]);
      const value = [{ id: 'a', issue: 1 }, { issue: 2, after: 'a' }, { issue: other.url }];
      const views = await drover.api.submit({ folder: drover.repo, source: { value } });
      assert.deepEqual(
        views.map(({ alreadyQueued, after }) => [alreadyQueued, after]),
        [
          [true, []],
          [undefined, [id]],
        ],
      );
      const listed = await drover.api.issues({ folder: drover.repo });
      assert.deepEqual([same, ...listed.map(({ task }) => task)], [id, id, views[1].id]);
      await drover.api.cancel({ task: id });
      assert.notEqual(await drover.add({ issue: 1 }), id);
      issue.isOpen = false;
      await assert.rejects(drover.add({ issue: 1 }), { code: 'invalid_task', message: /is closed/ });
    });

    it("of a stranger's runs with bypass only where it is closed in", async () => {
      const drover = await start();
      drover.forge.addIssue({ author: STRANGER });
      drover.forge.addIssue();
      const add = (fields) => drover.add({ permissions: 'bypass', draft: true, ...fields });
      await assert.rejects(add({ issue: 1 }), { code: 'invalid_task', message: /only in a sandbox/ });
      assert.ok((await add({ issue: 1, sandbox: true })) && (await add({ issue: 2 })));
    });

    it("keeps the user's token from the task's processes, unless the task names it", async () => {
      const drover = await start({ commands: { show: ({ env }) => ({ output: `has ${'FORGE_TOKEN' in env}` }) } });
      drover.forge.addIssue();
      const environment = { ...drover.env, FORGE_TOKEN: 'made-up-token' };
      const tasks = [{ issue: 1 }, { pr: true }, { pr: true, env: { FORGE_TOKEN: null } }, {}];
      const ids = await drover.submit(
        tasks.map((task) => ({ ...task, steps: [{ run: 'show' }] })),
        { environment },
      );
      const summaries = [];
      for (const id of ids) summaries.push((await drover.reach(id, 'done')).summary);
      assert.deepEqual(summaries, ['has false', 'has false', 'has true', 'has true']);
      assert.equal(drover.forge.calls[0].environment.FORGE_TOKEN, 'made-up-token');
    });
  });

  describe('with `pr`', () => {
    it('opens when the task is ready, closes its issue, and is cleaned up once merged', async () => {
      const drover = await start();
      drover.forge.addIssue();
      const { id, pull } = await drover.opened({ issue: 1, pr: { draft: true } });
      assert.deepEqual([pull.title, pull.draft], ['The gate squeaks', true]);
      assert.match(pull.body, /Closes #1\n\nWrote turn-1\.txt\.\n\nThe check `true` passed\./);
      assert.deepEqual(
        [(await drover.settled(id)).pullRequests[0].mergeable, await drover.next(id)],
        ['yes', 'browse'],
      );
      await drover.forge.merge(pull);
      const { state, landed, worktree } = await drover.settled(id);
      assert.deepEqual([state, landed, worktree], ['done', true, null]);
      assert.deepEqual(drover.eventsOf(id).slice(-2), ['pr.opened', 'task.landed']);
      const { length: calls } = drover.forge.calls;
      await drover.pass(HOUR_MS);
      assert.equal(drover.forge.calls.length, calls);
    });

    it('holds back work that is not ready, until the user says so', async () => {
      const drover = await start();
      const id = await drover.add({ steps: [{ run: 'touch a' }, { run: 'false' }], check: 'true', pr: true });
      assert.deepEqual(
        [(await drover.settled(id)).publishing.held, drover.forge.pulls],
        ['its work may be incomplete', []],
      );
      await drover.api.createPullRequest({ task: id });
      assert.equal((await drover.get(id)).publishing, undefined);
    });

    it('sends failures and trusted comments together and once, then pushes and answers', async () => {
      const drover = await start({ settings: { trustedReviewers: ['Lint[bot]'] } });
      const { forge } = drover;
      const { id, pull } = await drover.opened();
      forge.fail(pull, 'unit');
      forge.fail(pull, 'audit', { failsOnBase: true });
      forge.say(pull, MAINTAINER, 'Rename this.', onLine('turn-1.txt', 1));
      forge.say(pull, MAINTAINER, 'RESOLVED', { settled: true });
      forge.say(pull, { login: 'lint', isBot: true }, 'A finding.');
      forge.say(pull, { login: 'lint', isBot: false, writes: false }, 'IMPOSTOR');
      forge.say(pull, { login: 'other', isBot: true, writes: true }, 'UNLISTED');
      forge.say(pull, STRANGER, 'STRANGER', onLine('turn-1.txt', 1));
      await drover.settled(id);
      await drover.restart();
      const task = await drover.settled(id);

      const [, prompt, more] = drover.prompts();
      assert.match(prompt, /unit went wrong[^]*the log of unit[^]*turn-1\.txt:1[^]*Rename this\.[^]*A finding\./);
      assert.doesNotMatch(prompt, /audit|RESOLVED|IMPOSTOR|UNLISTED|STRANGER/);
      assert.deepEqual([more, task.check, 'turn-2.txt' in forge.filesOn(pull.head)], [undefined, 'passed', true]);
      assert.deepEqual(
        forge.postsOn(pull).map((text) => /Pushed[^]*Wrote turn-2[^]*automatically/.test(text)),
        [true],
      );
      assert.deepEqual(drover.notices(), [
        'PR #1 fails audit. So does its base, so that does not go to the agent.',
        'Comments on PR #1 by lint, other, sam are for you to read. They do not go to the agent.',
      ]);
      const threads = (await drover.api.comments({ task: id })).map(({ author, line, sent }) => [author, line, sent]);
      assert.deepEqual(threads, [
        ['mona', 1, true],
        ['sam', 1, false],
      ]);
      await assert.rejects(drover.api.requestChanges({ task: id }), { code: 'nothing_to_request' });
      assert.doesNotMatch(task.description, /Rename this/);
    });

    it('has the agent resolve a conflict with the base, or with what others pushed', async () => {
      const drover = await start();
      const { forge } = drover;
      const { id, pull } = await drover.opened();
      forge.push('trunk', { 'turn-1.txt': 'theirs\n', 'other.txt': '' });
      const { pullRequests, diff, conflicts } = await drover.settled(id);
      assert.match(drover.prompts()[1], /Other work has landed on origin\/trunk.*conflict: turn-1\.txt/);
      assert.deepEqual([pullRequests[0].mergeable, diff.files, conflicts], ['yes', 1, []]);

      await drover.api.send({ task: id, text: 'More' });
      const theirs = forge.push(pull.head, { 'turn-3.txt': 'theirs\n' });
      await drover.settled(id);
      assert.match(drover.prompts()[3], /Someone else has pushed.*conflict: turn-3\.txt/);
      assert.ok(drover.git.history(forge.headOf(pull)).includes(theirs));
      assert.deepEqual([forge.filesOn(pull.head)['turn-3.txt'], forge.postsOn(pull)], ['work\n', []]);
    });

    it('finds a merge that an engine left open, and has the agent resolve it once', async () => {
      const drover = await start();
      const { forge, git } = drover;
      const { id, pull } = await drover.opened();
      const { at } = git;
      let hasMerged = false;
      const hanging =
        (checkout) =>
        async (...args) => {
          hasMerged = !!(await checkout.mergeIn(...args));
          return held().reply;
        };
      git.at = (folder) => Object.assign(at(folder), { mergeIn: hanging(at(folder)) });
      forge.push('trunk', { 'turn-1.txt': 'theirs\n' });
      await drover.until('the merge', () => hasMerged);
      git.at = at;
      await drover.restart();
      const { publishing, markers } = await drover.settled(id);
      assert.deepEqual([drover.prompts().length, publishing, markers], [2, { rounds: 1 }, undefined]);
      assert.ok(git.history(forge.headOf(pull)).includes(git.remote.get('trunk')));
    });

    it('says once that auto-merge is not allowed', async () => {
      const drover = await start();
      const refuse = () => Promise.reject(new DroverError('gh_failed', 'Not allowed.', { trouble: 'refused' }));
      Object.assign(drover.forge, { hasRules: false }).after.enableAutoMerge = refuse;
      const { id, pull } = await drover.opened({ pr: { merge: true } });
      await drover.settled(id);
      drover.forge.after.enableAutoMerge = refuse;
      pull.checks = { passed: 1, failed: 0, total: 1 };
      assert.deepEqual([(await drover.settled(id)).state, drover.notices()], ['review', ['Not allowed.']]);
    });

    it('merges by itself neither what is not ready, nor what was once closed, until that is approved', async () => {
      const drover = await start();
      const { forge } = drover;
      forge.hasRules = false;
      const checks = { passed: 1, failed: 0, total: 1 };
      const { id, pull, worktree } = await drover.opened({ pr: { merge: true } });
      drover.files.put(worktree, { 'mine.txt': 'half done' });
      await drover.settled(id);
      pull.checks = checks;
      await drover.settled(id);
      assert.equal(pull.state, 'open');

      pull.state = 'closed';
      drover.files.delete(`${worktree}/mine.txt`);
      await drover.settled(id);
      await drover.api.createPullRequest({ task: id });
      forge.pulls[1].checks = checks;
      assert.equal((await drover.settled(id)).state, 'review');
      forge.pulls[1].review = 'approved';
      assert.equal((await drover.settled(id)).state, 'done');
    });

    it('asks after its rounds, whatever the deadline for questions', async () => {
      const drover = await start();
      const { id, pull } = await drover.opened({ pr: { rounds: 2 }, questions: { after: '1m', then: 'fail' } });
      const failAgain = () => (drover.forge.fail(pull, 'unit'), drover.settled(id));
      for (let round = 0; round < 3; round++) await failAgain();
      await drover.restart();
      const { text } = await drover.answer(id, 'One more round');
      assert.match(text, /has 1 failed check, and it has had 2 rounds/);
      await drover.settled(id);
      await failAgain();
      await drover.answer(id, 'Leave it to me');
      assert.deepEqual(
        [(await drover.settled(id)).questions, drover.prompts().length, await drover.next(id)],
        [0, 4, 'address'],
      );

      await drover.api.addressPullRequest({ task: id });
      await drover.settled(id);
      assert.equal((await failAgain()).questions, 1);
      await drover.api.send({ task: id, text: 'Try it my way' });
      assert.equal((await drover.settled(id)).questions, 0);
    });

    it('asks before it goes past its budget', async () => {
      const costly = turn(
        { write: { path: 'a', content: 'a' } },
        { text: 'Done.', usage: { input: 400_000, output: 0 } },
      );
      const drover = await start({ script: costly });
      const { id, pull } = await drover.opened({ budget: 1 });
      drover.model.script = diligent;
      drover.forge.fail(pull, 'unit');
      await drover.question(id);
      await assert.rejects(drover.api.addressPullRequest({ task: id }), { code: 'budget_spent' });
      await assert.rejects(drover.api.send({ task: id, text: 'More' }), { code: 'budget_spent' });
      assert.match((await drover.answer(id, 'One more round')).text, /budget of \$1\.00 is spent/);
      assert.deepEqual(
        [(await drover.settled(id)).state, 'turn-2.txt' in drover.forge.filesOn(pull.head)],
        ['review', true],
      );
    });

    it("leaves the user's edits alone, and says when a round changed nothing", async () => {
      const drover = await start();
      const { id, pull, worktree } = await drover.opened();
      drover.model.script = () => 'It is right as it is.';
      drover.files.put(worktree, { 'mine.txt': 'half done' });
      drover.forge.fail(pull, 'unit');
      const { pullRequests } = await drover.settled(id);
      assert.deepEqual([pullRequests[0].unpushed, drover.prompts().length], [true, 1]);
      drover.files.delete(`${worktree}/mine.txt`);
      await drover.get(id);
      await drover.pass(HOUR_MS);
      assert.deepEqual(
        [drover.prompts().length, drover.notices()],
        [2, ['Round 1 of its pull request changed nothing.']],
      );
    });

    it('posts once, whether or not a post that was cut short arrived', async () => {
      const drover = await start();
      const { forge } = drover;
      const { id, pull } = await drover.opened();
      for (const [index, isLost] of [false, true].entries()) {
        let isPosting = false;
        forge.after.comment = () => ((isPosting = true), isLost && pull.comments.pop(), held().reply);
        forge.say(pull, MAINTAINER, 'Rename this.');
        await drover.until('the post', () => isPosting);
        await drover.restart();
        await drover.settled(id);
        assert.equal(forge.postsOn(pull).length, index + 1);
      }
    });

    it('turns on auto-merge once, and with no rule to wait for merges only what has passed', async () => {
      const drover = await start();
      const { forge } = drover;
      const ruled = await drover.opened({ pr: { merge: true } });
      await drover.until('auto-merge', () => ruled.pull.autoMerge);
      ruled.pull.autoMerge = false;
      forge.hasRules = false;
      const { id, pull } = await drover.opened({ pr: { merge: true } });
      await drover.settled(id);
      pull.checks = { passed: 1, failed: 0, total: 2 };
      assert.equal((await drover.settled(id)).state, 'review');
      pull.checks = { passed: 2, failed: 0, total: 2 };
      assert.equal((await drover.settled(id)).state, 'done');
      assert.equal(forge.callsOf('enableAutoMerge').filter(({ args }) => args[0] === ruled.pull.url).length, 1);
    });

    it("opens a follower's when its predecessor's has merged, having checked it on what that became", async () => {
      const check = ({ read }) => ({ output: `saw ${read('theirs.txt')}` });
      const drover = await start({ commands: { check } });
      const { forge } = drover;
      const first = await drover.opened({ title: 'First' });
      const id = await drover.add({ steps: [{ run: 'touch b' }], check: 'check', after: first.id, pr: true });
      assert.deepEqual([(await drover.settled(id)).publishing, forge.pulls.length], [{ waitsFor: 'First' }, 1]);
      forge.push(first.pull.head, { 'theirs.txt': 'a suggestion' });
      await forge.merge(first.pull);
      await drover.reach(id, (task) => task.pullRequests);
      const { check: result, repos } = await drover.api.changes({ task: id });
      assert.deepEqual([result.output, repos[0].files.map(({ path }) => path)], ['saw a suggestion', ['b']]);
    });

    it('ends a round that a merge has overtaken, and keeps the work of one that is closed', async () => {
      const drover = await start();
      const [first, second] = [await drover.opened(), await drover.opened()];
      drover.model.script = () => held().reply;
      drover.forge.fail(first.pull, 'unit');
      await drover.reach(first.id, 'running');
      await drover.forge.merge(first.pull);
      second.pull.state = 'closed';
      assert.equal((await drover.settled(first.id)).landed, true);
      const { state, worktree } = await drover.get(second.id);
      assert.deepEqual([state, worktree, drover.forge.pulls.length], ['review', second.worktree, 2]);
      assert.deepEqual(drover.notices(), ['PR #2 was closed without being merged. The work is kept.']);
    });
  });

  describe('opened by hand', () => {
    it('tells of feedback, sends it at one call, and pushes nothing else unasked', async () => {
      const drover = await start({ settings: { webhookUrl: 'https://hooks.test/drover' } });
      const { id, pull } = await drover.opened({ pr: false });
      drover.forge.fail(pull, 'unit');
      drover.forge.say(pull, MAINTAINER, 'Rename this.');
      await drover.settled(id);
      assert.deepEqual([drover.prompts().length, await drover.next(id)], [1, 'address']);
      assert.match(drover.system.posts.at(-1).body, /PR #1 has 1 failed check and 1 comment/);
      for (let call = 0; call < 2; call++) await drover.api.addressPullRequest({ task: id, key: 'same' });
      await drover.settled(id);
      assert.deepEqual([drover.prompts().length, drover.forge.postsOn(pull).length], [2, 1]);
      await assert.rejects(drover.api.addressPullRequest({ task: id }), { code: 'nothing_to_request' });

      await drover.api.send({ task: id, text: 'More' });
      assert.deepEqual([(await drover.settled(id)).pullRequests[0].unpushed, await drover.next(id)], [true, 'push']);
      await drover.api.createPullRequest({ task: id });
      assert.deepEqual(['turn-3.txt' in drover.forge.filesOn(pull.head), drover.forge.pulls.length], [true, 1]);
    });

    it("waits for its predecessor's, if asked to", async () => {
      const drover = await start();
      const first = await drover.opened({ title: 'First' });
      const id = await drover.add({ steps: [{ run: 'touch b' }], after: first.id });
      await drover.reach(id, 'review');
      assert.deepEqual(await drover.api.createPullRequest({ task: id, title: 'Mine', wait: true }), []);
      await drover.restart();
      assert.equal((await drover.settled(id)).publishing.waitsFor, 'First');
      await drover.forge.merge(first.pull);
      await drover.reach(id, (task) => task.pullRequests);
      assert.equal(drover.forge.pulls[1].title, 'Mine');
    });
  });

  describe('the watch', () => {
    it('makes one request a minute for fifty, reads only what has changed, and stops with nobody to act', async () => {
      const drover = await start({ settings: { concurrency: 50 } });
      const { forge } = drover;
      await drover.submit(Array.from({ length: 50 }, (_, index) => ({ steps: [{ run: `touch ${index}` }], pr: true })));
      await drover.until('them all', () => forge.callsOf('feedback').length === 50);
      forge.calls.length = 0;
      forge.say(forge.pulls[7], STRANGER, 'Me too');
      await drover.pass(HOUR_MS + 1000);
      const sizes = forge.callsOf('look').map(({ args }) => args[0].length);
      assert.deepEqual([sizes, forge.calls.length], [Array(60).fill(50), 61]);
      await drover.stop();
      await drover.start({ dispatch: false });
      await drover.pass(HOUR_MS);
      assert.equal(forge.calls.length, 61);
    });

    it('waits out a rate limit, across a restart', async () => {
      const drover = await start();
      const { forge } = drover;
      const { id } = await drover.opened();
      await drover.settled(id);
      const untilMs = drover.now() + HOUR_MS;
      forge.trouble = { trouble: 'limit', untilMs };
      forge.calls.length = 0;
      assert.match((await drover.settled(id)).pullRequests[0].problem, /rate limit/);
      forge.trouble = undefined;
      await drover.restart();
      await drover.opened();
      assert.deepEqual([forge.calls.filter(({ atMs }) => atMs < untilMs).length, drover.notices()], [1, []]);
      assert.equal((await drover.settled(id)).pullRequests[0].problem, undefined);
    });

    it("ends a pause once the user's own call gets through, and does not lengthen it for one that fails", async () => {
      const drover = await start();
      const { forge } = drover;
      const { id, pull } = await drover.opened();
      await drover.settled(id);
      forge.trouble = { trouble: 'limit', untilMs: drover.now() + HOUR_MS };
      const paused = await drover.settled(id);
      assert.match(pullRequestWords(paused)[0], /not up to date/);
      forge.trouble = { trouble: 'limit' };
      const { problem: message } = paused.pullRequests[0];
      await assert.rejects(drover.api.addressPullRequest({ task: id }), { message });
      forge.trouble = undefined;
      await drover.api.createPullRequest({ task: id });
      await forge.merge(pull);
      assert.equal((await drover.settled(id)).state, 'done');
    });

    for (const [trouble, notices] of [
      ['offline', 0],
      ['login', 2],
    ])
      it(`backs off, fails no task and goes on afterwards: ${trouble}`, async () => {
        const drover = await start();
        const { forge } = drover;
        const { id, pull } = await drover.opened();
        await drover.settled(id);
        forge.trouble = { trouble };
        forge.calls.length = 0;
        forge.fail(pull, 'unit');
        const later = await drover.add({ steps: [{ run: 'touch b' }], pr: true });
        await drover.pass(HOUR_MS);
        assert.ok(forge.calls.length < 20, `${forge.calls.length} calls`);
        const { state, publishing } = await drover.get(later);
        assert.deepEqual(
          [state, publishing.problem, drover.notices().length],
          ['review', `The forge says: ${trouble}.`, notices],
        );
        forge.trouble = undefined;
        await drover.pass(HOUR_MS);
        assert.deepEqual(
          [drover.prompts().length, forge.pulls.length, (await drover.get(later)).publishing],
          [2, 2, undefined],
        );
      });
  });
});
