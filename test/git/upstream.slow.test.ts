import assert from 'node:assert/strict';
import { chmodSync, existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { reportMarkdown } from '../../src/core/report/markdown';
import { useDrover } from '../support/engine';
import { commitFiles, git, repository, scratch, writeFiles } from '../support/scratch';

const touching = (name, fields = {}) => ({ title: name, steps: [{ run: `ls > ${name}` }], ...fields });
const subjects = (repo) => git(repo, 'log', '--first-parent', '--format=%s').split('\n');

describe("a base's upstream", () => {
  const start = useDrover();

  /** A clone that is one commit behind, and has not fetched. */
  async function behind(upstream) {
    const [origin, repo] = [repository(), scratch('clone')];
    git(repo, 'clone', '-q', origin, '.');
    commitFiles(origin, { 'new.txt': 'new' }, 'Add news');
    return { origin, repo, drover: await start({ repo, settings: { upstream } }) };
  }

  it('is fetched once for a batch, whose tasks say that they are behind, unless that is switched off', async () => {
    const { repo, drover } = await behind('off');
    assert.equal((await drover.reach(await drover.add(touching('a')), 'review')).warning, undefined);
    assert.equal(git(repo, 'rev-parse', 'origin/trunk'), git(repo, 'rev-parse', 'trunk'));

    await drover.api.configure({ settings: { upstream: null } });
    const log = join(scratch(), 'fetches');
    git(repo, 'config', 'remote.origin.uploadpack', `printf x >> ${log}; git-upload-pack`);
    for (const id of await drover.submit({ tasks: [touching('b'), touching('c')] })) {
      assert.match((await drover.reach(id, 'review')).warning, /trunk was 1 commit behind origin\/trunk/);
      assert.doesNotMatch(await drover.read(id, (await drover.get(id)).title), /new\.txt/);
    }
    assert.equal(git(repo, '-c', `alias.n=!cat ${log}`, 'n'), 'x');
  });

  it("starts tasks and their followers when asked to, and lands its commits as they are, under the tasks' own", async () => {
    const { repo, drover } = await behind('start');
    const ids = await drover.submit({ tasks: [touching('a', { id: 'a' }), touching('b', { after: 'a' })] });
    for (const id of ids) assert.equal((await drover.reach(id, 'review')).diff.files, 1);
    assert.match(await drover.read(ids[1], 'b'), /^a\nb\nnew\.txt$/m);
    assert.deepEqual(subjects(repo), ['Start']);
    await drover.api.land({ tasks: ids });
    assert.deepEqual(subjects(repo), ['b', 'a', 'Add news', 'Start']);
  });

  it('brings back nothing that was force-pushed away since a task started from it', async () => {
    const { origin, repo, drover } = await behind('start');
    const id = await drover.add(touching('a'));
    await drover.reach(id, 'review');
    git(origin, 'reset', '-q', '--hard', 'HEAD~');
    git(repo, 'fetch', '-q');
    await drover.api.land({ tasks: [id] });
    assert.deepEqual([subjects(repo), existsSync(join(repo, 'new.txt'))], [['a', 'Start'], false]);
  });

  it('asks for no password, and is no fault when it cannot be reached', async () => {
    const server = createServer((_request, reply) => reply.writeHead(401, { 'www-authenticate': 'Basic' }).end());
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    const folder = scratch();
    writeFiles(folder, { askpass: `#!/bin/sh\ntouch ${folder}/asked\n` });
    chmodSync(join(folder, 'askpass'), 0o755);
    const drover = await start({ env: { GIT_ASKPASS: join(folder, 'askpass'), SSH_ASKPASS: join(folder, 'askpass') } });
    git(drover.repo, 'remote', 'add', 'origin', `http://127.0.0.1:${server.address().port}/r.git`);
    const id = await drover.add(touching('a'));
    const task = await drover.reach(id, 'review').finally(() => server.close());
    assert.deepEqual([task.warning, existsSync(join(folder, 'asked'))], [undefined, false]);
    assert.match((await drover.decisions(id))[0], /^Went on without fetching origin\/trunk/);
  });
});

describe('landing without the check', () => {
  const start = useDrover();

  it('takes a task that failed it, only when asked, and on the record', async () => {
    const drover = await start();
    const { api, repo } = drover;
    const id = await drover.add(touching('a', { check: 'false' }));
    await drover.reach(id, 'failed');
    await assert.rejects(api.land({ tasks: [id] }), { code: 'wrong_state', message: /--no-check/ });

    writeFiles(repo, { a: 'in the way' });
    assert.equal((await api.land({ tasks: [id], check: false }))[0].code, 'checkout_dirty');
    assert.equal((await drover.get(id)).state, 'failed');

    git(repo, 'clean', '-qf');
    const [{ detail }] = await api.land({ tasks: [id], check: false });
    assert.match(detail, /^Landed "a" without its check on trunk/);
    assert.deepEqual(
      [subjects(repo), drover.events.findLast(({ type }) => type === 'task.landed').unchecked],
      [['a', 'Start'], true],
    );
    assert.match(reportMarkdown(await api.report({})), /It was landed without its check\./);
  });
});
