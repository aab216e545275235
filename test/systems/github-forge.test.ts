// The adapter alone, with both versions of gh. The stand-in checks every query against GitHub's published schema.
import assert from 'node:assert/strict';
import { github } from '../../src/forge/github/github';
import { createGit } from '../../src/git/git';
import { POINTS_AN_HOUR, TOKEN } from '../support/github';
import { bareEnvironment, commitFiles, git, repository, scratch } from '../support/scratch';
import { describeGitHub, VERSIONS } from './github/fixture';

const { signal } = new AbortController();
const logger = { info() {}, warn() {}, error() {} };

for (const version of VERSIONS)
  describeGitHub('GitHub as a forge', version, (startHub) => {
    async function start({ host, hosting = [{}] } = {}) {
      const hub = await startHub({ host });
      const checkout = repository({ 'a.txt': 'one\ntwo\nthree\n' });
      const [repo, fork] = hosting.map((each) => hub.host(checkout, each));
      const env = hub.withGh(bareEnvironment());
      const remotes = await createGit({ home: scratch('home'), logger })
        .at(checkout, env)
        .remotes('trunk');
      const route = github.route(remotes, git(checkout, 'config', 'branch.trunk.remote'));
      const site = await github.open(checkout, env, []);
      commitFiles(checkout, { 'b.txt': 'new\n' });
      git(checkout, 'push', '-q', route.head, 'HEAD:refs/heads/work');
      const branches = { remotes, route, head: 'work', base: 'trunk' };
      const open = (fields = {}) =>
        site.openPullRequest({ ...branches, title: '--web', body: 'Why', draft: false, ...fields }, signal);
      const look = async ({ url }) => (await site.look([url], signal)).get(url);
      return { hub, repo, fork, checkout, env, site, remotes, branches, open, look };
    }

    it('lists issues, and reads one with all its pages and who has write access', async () => {
      const { repo, site, remotes } = await start();
      const issue = repo.openIssue({ by: 'rita', title: 'The gate squeaks', body: 'Oil it.', labels: ['good, first'] });
      repo.openIssue({ title: 'The roof leaks' });
      for (let index = 0; index < 60; index++) repo.comment(issue, 'sam', 'Me too');
      repo.comment(issue, 'mona', 'Use linseed.');

      const titles = async (query) =>
        (await site.issues({ labels: [], limit: 10, ...query }, signal)).map(({ title }) => title);
      assert.deepEqual(await titles(), ['The roof leaks', 'The gate squeaks']);
      assert.deepEqual(await titles({ labels: ['good, first'] }), ['The gate squeaks']);
      assert.deepEqual(await titles({ search: 'roof' }), ['The roof leaks']);

      const read = await site.issue('1', remotes, signal);
      assert.deepEqual(await site.issue(`${issue.url}#top`, remotes, signal), read);
      assert.deepEqual([read.url, read.reference, read.body, read.isForeign], [issue.url, '#1', 'Oil it.', false]);
      // She is a member, which is no proof of write access.
      assert.deepEqual(read.author, { login: 'rita', isBot: false, writes: false });
      const maintainers = read.comments.filter(({ author }) => author.writes).map(({ text }) => text);
      assert.deepEqual([read.comments.length, maintainers], [61, ['Use linseed.']]);
      await assert.rejects(site.issue('9', remotes, signal), { code: 'gh_failed', message: /Could not resolve/ });
    });

    it('opens a pull request once, reads all that is said of it, and answers', async () => {
      const { hub, repo, site, remotes, branches, open, look } = await start();
      assert.equal(await site.findPullRequest(branches, signal), undefined);
      const url = await open({ draft: true });
      assert.deepEqual([await open(), await site.findPullRequest(branches, signal)], [url, url]);
      const [pull, other] = repo.pulls;
      assert.deepEqual([pull.url, pull.title, pull.body, pull.draft, other], [url, '--web', 'Why', true, undefined]);
      assert.equal((await look(pull)).version, undefined);
      await assert.rejects(site.issue('1', remotes, signal), /is not an issue/);

      const head = repo.headOf(pull);
      for (let index = 0; index < 110; index++) repo.report(head, { name: `shard ${index}`, conclusion: 'SUCCESS' });
      repo.report(head, { name: 'test', conclusion: 'FAILURE', summary: '1 failing', log: 'Expected 2\nGot 3' });
      for (const commit of [head, repo.tip('trunk')])
        repo.report(commit, { name: 'audit', conclusion: 'FAILURE', isStatus: true });
      repo.report(head, { name: 'deploy' });
      for (let index = 0; index < 55; index++) repo.comment(pull, 'sam', 'Me too');
      const lines = [2, 3].map((line) => ({ path: 'a.txt', line, body: `About line ${line}` }));
      const [, second] = repo.review(pull, 'mona', { state: 'CHANGES_REQUESTED', body: 'Nearly.', lines });
      repo.review(pull, 'lint[bot]', { body: 'A finding' });
      repo.review(pull, 'me', { state: 'PENDING', body: 'Not sent yet' });
      const before = await look(pull);
      assert.deepEqual(
        [before.status.checks, before.status.review],
        [{ passed: 110, failed: 2, total: 113 }, 'changes'],
      );
      second.isResolved = true;
      assert.notEqual((await look(pull)).version, before.version);

      await site.comment(url, 'Done.', signal);
      const { failed, comments } = await site.feedback(url, signal);
      assert.deepEqual(
        failed.map(({ name, summary, failsOnBase }) => [name, summary, failsOnBase]),
        [
          ['CI / test', '1 failing', false],
          ['audit', '', true],
        ],
      );
      assert.deepEqual(
        comments
          .slice(54)
          .map(({ author, text, settled }) => [author.login, author.isBot, author.writes, text, settled]),
        [
          ['sam', false, false, 'Me too', false],
          ['mona', false, true, 'About line 2', false],
          ['mona', false, true, 'About line 3', true],
          ['mona', false, true, 'Nearly.', false],
          ['lint', true, false, 'A finding', false],
          ['me', false, true, 'Done.', false],
        ],
      );
      assert.deepEqual(comments[55].place, {
        path: 'a.txt',
        side: 'new',
        line: 2,
        endLine: 2,
        commit: head,
        quote: 'two',
      });
      assert.equal(
        await site.failureLog(url, failed[0].log, signal),
        'Run npm test\nExpected 2\nGot 3\n##[error]Process completed with exit code 1.',
      );

      const gone = url.replace(/\d+$/, '9');
      const both = await site.look([gone, url], signal);
      assert.deepEqual([both.get(gone).status, both.get(url).status.state], [undefined, 'open']);
      assert.match(both.get(gone).problem, /does not show PR #9/);
      assert.equal(hub.count('PullRequestCreate'), 1);
    });

    it("turns on auto-merge where there is a rule to wait for, on an enterprise's host", async () => {
      const { hub, repo, site, open, look } = await start({ host: 'git.farm.test' });
      const url = await open();
      const [pull] = repo.pulls;
      assert.equal(await site.enableAutoMerge(url, 'squash', signal), 'needless');
      await assert.rejects(site.merge(url, 'squash', repo.tip('trunk'), signal), { data: { trouble: 'refused' } });
      repo.rules.approval = true;
      assert.deepEqual([await site.enableAutoMerge(url, 'rebase', signal), pull.autoMerge], ['on', 'SQUASH']);
      const { autoMerge, review, mergeable } = (await look(pull)).status;
      assert.deepEqual([autoMerge, review, mergeable], [true, 'required', 'blocked']);
      repo.review(pull, 'mona', { state: 'APPROVED' });
      const { state, mergeCommit } = (await look(pull)).status;
      assert.deepEqual([state, mergeCommit], ['merged', repo.tip('trunk')]);
      assert.deepEqual([...new Set(hub.requests.map(({ host }) => host))], ['git.farm.test']);
    });

    it('opens one from a fork, where only a review can show who has write access', async () => {
      const hosting = [{ remote: 'upstream' }, { owner: 'me' }];
      const { hub, repo, fork, site, remotes, branches, open } = await start({ hosting });
      repo.permissions = { mona: 'WRITE', max: 'WRITE' };
      const url = await open();
      const [pull] = repo.pulls;
      assert.deepEqual([pull.url, pull.from === fork, await site.findPullRequest(branches, signal)], [url, true, url]);
      repo.review(pull, 'mona', { body: 'Nearly.' });
      for (const login of ['mona', 'max']) repo.comment(pull, login, 'And this.');
      const { comments } = await site.feedback(url, signal);
      assert.deepEqual(
        comments.map(({ author }) => author.writes),
        [true, true, undefined],
      );

      const { length: before } = hub.requests;
      await assert.rejects(
        site.issue('https://elsewhere.test/farm/barn/issues/1', remotes, signal),
        /no remote of this/,
      );
      assert.equal(hub.requests.length, before);
    });

    it('tells a rate limit, an expired login, a missing scope and a dead network apart', async () => {
      const { hub, checkout, env, site, open } = await start();
      const url = await open();
      const troubleOf = (from = site) =>
        from.look([url], signal).then(assert.fail, ({ data, message }) => ({ ...data, message }));
      const refusing = (refusal) => ((hub.refusal = refusal), troubleOf());

      const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '1900000000' };
      const primary = await refusing({ headers, body: { errors: [{ type: 'RATE_LIMITED', message: 'Used up.' }] } });
      assert.deepEqual([primary.trouble, primary.untilMs], ['limit', 1_900_000_000_000]);
      const askedAtMs = Date.now();
      const body = { message: 'You have exceeded a secondary rate limit.' };
      const secondary = await refusing({ status: 403, headers: { 'retry-after': '90' }, body });
      assert.deepEqual([secondary.trouble, secondary.untilMs >= askedAtMs + 90_000], ['limit', true]);
      const scope = await refusing({
        body: { errors: [{ type: 'INSUFFICIENT_SCOPES', message: `${TOKEN} lacks repo.` }] },
      });
      assert.deepEqual([scope.trouble, /\[masked] lacks repo.*gh auth refresh/.test(scope.message)], ['login', true]);
      assert.equal((await refusing({ status: 502, body: 'Bad gateway' })).trouble, 'offline');

      hub.refusal = undefined;
      for (const GH_TOKEN of ['an-expired-token', '']) {
        const { trouble, message } = await troubleOf(await github.open(checkout, { ...env, GH_TOKEN }, []));
        assert.deepEqual([trouble, /gh auth login/.test(message)], ['login', true], message);
      }
      await hub.disconnect();
      assert.equal((await troubleOf()).trouble, 'offline');
    });

    it('looks at fifty pull requests in one request, and all hour for under a tenth of the limit', async () => {
      const { hub, repo, site } = await start();
      const commit = repo.tip('work');
      for (let index = 0; index < 50; index++) git(repo.bare, 'update-ref', `refs/heads/work-${index}`, commit);
      const pulls = Array.from({ length: 50 }, (_, index) =>
        repo.openPull({ branch: `work-${index}`, base: 'trunk', title: 'Work' }),
      );
      const pointsOf = async (call) => {
        const { length: before } = hub.requests;
        await call();
        return hub.requests.slice(before).map(({ points }) => points);
      };
      const looking = await pointsOf(() =>
        site.look(
          pulls.map(({ url }) => url),
          signal,
        ),
      );
      // The dearest reading: its author's access has to be asked for too.
      repo.comment(pulls[0], 'sam', 'Me too');
      const reading = await pointsOf(() => site.feedback(pulls[0].url, signal));
      assert.deepEqual([looking, reading], [[3], [1, 1]]);
      // A look each minute, and news on every one of them three times in the hour.
      assert.ok(60 * looking[0] + 50 * 3 * (reading[0] + reading[1]) < POINTS_AN_HOUR / 10);
    });
  });
