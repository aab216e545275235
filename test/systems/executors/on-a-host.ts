import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { findingsOf } from '../../../src/core/report/diagnosis';
import { turn } from '../../support/model';
import { git, repository } from '../../support/scratch';
import { finding, isReview, taskTool, verdict } from '../../support/verdicts';
import { commands, eventually } from './fixture';
import { linksOf } from './namespaces';

export function onAHost(far) {
  const onBox = (run, fields) => commands(run, { executor: 'box', ...fields });

  it('runs where none of this side is in sight, with only the variables that are named, and leaves nothing', async () => {
    const env = { NAMED: 'sent', OTHER: 'kept here' };
    const drover = await far.start({ env, executors: { box: { ssh: 'box', env: ['NAMED'] } } });
    const look = `ls ${drover.repo} ${drover.home} 2>&1 | grep -c 'No such'; echo "$NAMED,$OTHER,\${#OWN},$HOME"`;
    const results = 'node -p "require(process.env.DROVER_RESULTS)[0].outcome"';
    const id = await drover.add(onBox([look, results], { env: { OWN: 'a-secret-value' } }));
    const task = await drover.reach(id, 'done');
    assert.deepEqual(
      task.results.map(({ output }) => output),
      [`2\nsent,,14,${far.host.home}`, 'completed'],
    );
    assert.equal(task.executor, 'box');

    const left = () =>
      far.host
        .roots()
        .flatMap((root) => ['tasks', 'worktrees', 'sessions'].flatMap((name) => readdirSync(join(root, name))));
    await eventually(left, () => left().length === 0 && !existsSync(join(drover.home, 'remote', id)));
    assert.equal(git(drover.repo, 'for-each-ref', 'refs/drover'), '');
  });

  it('shares one connection, keeps to its own cap, and chooses an executor with room', async () => {
    const executors = { box: { ssh: 'box', concurrency: 2 }, annex: { ssh: 'box', folder: 'annex', concurrency: 1 } };
    const drover = await far.start({ executors, settings: { concurrency: 1 } });
    const [gate, trace] = [far.gate(), far.trace()];
    const task = onBox(`${trace.add('started')}; ${gate.wait}`, { executor: ['box', 'annex'] });
    const ids = await drover.submit([task, task, task, task, commands('true')]);
    await drover.reach(ids[4], 'done');
    await eventually('three to start', () => trace.lines().length === 3);
    const tasks = await drover.api.list({ ids: ids.slice(0, 4) });
    assert.deepEqual(
      tasks.map(({ executor }) => executor),
      ['box', 'box', 'annex', 'box or annex'],
    );
    assert.match(tasks[3].detail, /the cap on box is 2/);
    assert.equal(linksOf().length, 2);
    gate.open();
    await drover.reach(ids[3], 'done');
  });

  it('has a task delegate from there, and its work reviewed there', async () => {
    const script = (request) => {
      if (isReview(request)) return verdict(finding('made.txt', 1, 'minor', 'Terse.'));
      const queues = request.prompt.includes('Split')
        ? [taskTool(request, 'queue_tasks', { tasks: [{ prompt: 'Part' }] })]
        : [];
      return turn({ shell: 'pwd >> made.txt' }, ...queues, 'Done.')(request);
    };
    const drover = await far.start({ script });
    const id = await drover.add({
      prompt: 'Split it',
      executor: 'box',
      sandbox: true,
      delegate: 1,
      reviewer: 'claude',
    });
    await drover.reach(id, 'review');
    const part = (await drover.api.list()).find((task) => task.id !== id);
    const { executor, opinion } = await drover.reach(part.id, 'review');
    assert.deepEqual([executor, opinion.standing, opinion.minor], ['box', 'reviewed', 1]);
    assert.equal((await drover.read(part.id, 'made.txt')).match(/drover-worker/g).length, 2);
  });

  it('fails for an unknown host key, waits for a host that is off, and goes on to the next of a list', async () => {
    const drover = await far.start({ executors: { stranger: { ssh: 'stranger' }, off: { ssh: 'switched-off' } } });
    const on = (executor) => commands('true', { executor });
    const [stranger, off, either] = await drover.submit([on('stranger'), on('off'), on(['off', 'box'])]);
    assert.match(
      (await drover.reach(stranger, 'failed')).detail,
      /^stranger cannot take a task: .*Host key verification failed.*"ssh stranger true"/,
    );
    const waiting = await drover.reach(off, ({ detail }) =>
      /off cannot take a task now: .*Connection refused/.test(detail),
    );
    assert.deepEqual([waiting.state, waiting.attempts], ['queued', 1]);
    assert.equal((await drover.reach(either, 'done')).executor, 'box');

    const found = findingsOf(await drover.api.doctor()).filter(({ subject }) => subject.startsWith('Executor'));
    assert.deepEqual(
      found.map(({ level }) => level),
      ['ok', 'error', 'error'],
    );
    assert.match(found[0].text, /It has git \d.*claude \d.*codex \d.*gemini \d/);
  });

  it('refuses, when queued, what cannot be worked on elsewhere', async () => {
    const drover = await far.start();
    const refused = (files, reason) =>
      assert.rejects(drover.submit(onBox('true'), { folder: repository(files) }), {
        code: 'invalid_task',
        message: reason,
      });
    await refused({ 'art/.gitattributes': '*.psd filter=lfs\n' }, /keeps files in Git LFS/);
    await refused({ '.gitmodules': '[submodule "a"]\n\tpath = a\n' }, /has submodules/);
    assert.deepEqual(await drover.api.list(), []);
  });

  it('opens a shell there, and forwards its ports', async () => {
    const drover = await far.start();
    const id = await drover.add(onBox('touch made'));
    await drover.reach(id, 'review');
    const { id: session } = await drover.api.addSession({ task: id });
    let shown = '';
    const viewing = drover.api.view(session, (frame) => void (shown += frame.data ?? ''));
    const serve =
      'http.createServer((_, out) => out.end(Buffer.alloc(3e6, 97))).listen(process.env.DROVER_PORT, () => console.log(6 * 7 + "up"))';
    await drover.api.type({ session, data: `touch by-hand; node -e '${serve}'\r` });
    await eventually(
      () => shown,
      () => shown.includes('42up'),
    );
    const [{ local }] = await drover.api.forwardPorts({ task: id });
    assert.equal(await (await fetch(`http://127.0.0.1:${local}`)).text(), 'a'.repeat(3e6));
    await drover.api.endSession({ session });
    viewing.dispose();
    await drover.reach(id, ({ diff }) => diff.files === 2);
  });

  it('calls an MCP tool there', async () => {
    const answer = `{ initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
      'tools/list': { tools: [{ name: 'home', inputSchema: { type: 'object' } }] },
      'tools/call': { content: [{ type: 'text', text: process.env.HOME }] } }[method]`;
    const server = `readline.createInterface(process.stdin).on('line', (line) => {
      const { id, method } = JSON.parse(line);
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: ${answer} }));
    })`;
    const config = { mcpServers: { farm: { command: 'node', args: ['-e', server] } } };
    const drover = await far.start({ files: { '.drover/config.yaml': JSON.stringify(config) } });
    const id = await drover.add({ steps: [{ mcp: { server: 'farm', tool: 'home' } }], executor: 'box' });
    assert.equal((await drover.reach(id, 'done')).results[0].output, far.host.home);
  });

  it('passes its pre-flight there', async () => {
    const drover = await far.start({ files: { '.drover/config.yaml': `setup: test "$HOME" = ${far.host.home}\n` } });
    const source = { value: onBox('true', { check: `test "$HOME" = ${far.host.home}` }) };
    const { findings } = await drover.api.preflight({ folder: drover.repo, source });
    const levelOf = (wanted) => findings.find(({ subject }) => subject === wanted)?.level;
    assert.deepEqual(
      ['Executor box', 'Setup on box', 'Check on box'].map(levelOf),
      ['ok', 'ok', 'ok'],
      JSON.stringify(findings),
    );
  });

  it('runs Codex in a sandbox there, whose commits come home', async () => {
    const escape = join(far.host.home, 'escaped');
    const shell = `touch ${escape}; echo sheep > flock.txt && git add -A && git commit -qm "Count the flock"`;
    const drover = await far.start({ script: turn({ shell }, 'Counted.') });
    const id = await drover.add({
      agent: 'codex',
      prompt: 'Count',
      executor: 'box',
      sandbox: true,
      check: 'test -f flock.txt',
    });
    const task = await drover.reach(id, 'review');
    assert.equal(git(drover.repo, 'log', '--format=%s', `trunk..${task.branch}`), 'Count the flock');
    assert.deepEqual([task.check, existsSync(escape)], ['passed', false]);
  });
}
