import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { reportMarkdown } from '../../src/core/report/markdown';
import { builtCommand } from '../cli/drover';
import { GOAL, longJob, reviewed } from '../respawn/long-job';
import { conversationOf } from '../support/conversation';
import { held, turn } from '../support/model';
import { git, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { contentsOf, describeSandbox } from './sandbox/fixture';

describeSandbox('agents and terminals in a sandbox', ({ start, serve }) => {
  for (const agent of ['claude', 'codex', 'gemini'])
    it(`${agent} asks only its own question, commits, outlives the engine and resumes, with its settings unwritten`, async () => {
      const ask = [{ question: 'Which dog?', options: ['Collie', 'Kelpie'] }];
      const last = held();
      const script = turn({ ask }, { shell: 'echo Kelpie > dog.txt && git add -A && git commit -qm Dog' }, last.reply);
      const drover = await start({ script, cli: { trust: [] } });
      const before = contentsOf(drover.env.HOME);
      const id = await drover.add({ agent, prompt: 'Choose a dog', sandbox: true });

      assert.equal((await drover.answer(id, 'Kelpie')).text, 'Which dog?');
      await until('its last request', () => drover.model.requests.some(({ results }) => results.length === 2));
      await drover.stop();
      last.release('Chose a dog.');
      await drover.start();
      const task = await drover.reach(id, 'review');
      assert.deepEqual([task.summary, task.usage.outputTokens, task.blockedHosts], ['Chose a dog.', 30, undefined]);
      assert.equal(git(drover.repo, 'log', '-1', '--format=%s', task.branch), 'Dog');

      // An engine that closes ends the agents of finished tasks.
      await drover.restart();
      drover.model.script = ({ history }) => (history.includes('Chose a dog.') ? 'I remember.' : 'I forget.');
      await drover.api.send({ task: id, text: 'Do you remember?' });
      const resumed = await drover.reach(id, ({ state, summary }) => state === 'review' && summary.startsWith('I '));
      assert.deepEqual([resumed.summary, resumed.sessions.length], ['I remember.', 2]);
      assert.equal(drover.eventsOf(id).filter((type) => type === 'question.asked').length, 1);
      assert.deepEqual(contentsOf(drover.env.HOME), before);
      const said = (await conversationOf(drover.api, id)).filter((entry) => entry.agent === agent);
      assert.ok(said.some(({ text, status }) => /echo Kelpie/.test(text) && status === 'done'));
      assert.equal(said.filter(({ text }) => text === 'Chose a dog.').length, 1);
    });

  it('brings a plan to the user and then asks nothing, and can be interrupted', async () => {
    const planning = turn({ plan: '# Plan\nDo it.' }, { shell: `node -e "fs.writeFileSync('ran', '')"` }, held().reply);
    const drover = await start({
      script: (request) => (request.prompt.includes('Stop') ? 'Stopped.' : planning(request)),
    });
    const id = await drover.add({ prompt: 'Plan', permissions: 'plan', sandbox: true });
    assert.equal((await drover.answer(id, 'Approve')).kind, 'plan');
    await until('its last request', () => drover.model.requests.some(({ results }) => results.length === 2));
    await drover.reach(id, ({ session }) => session?.activity === 'working');
    await drover.api.interrupt({ task: id });
    await drover.reach(id, ({ reason }) => reason === 'interrupted');
    await drover.api.send({ task: id, text: 'Stop' });
    const { summary, diff } = await drover.reach(id, 'review');
    assert.deepEqual([summary, diff.files], ['Stopped.', 1]);
  });

  it('respawns, and puts back the file that init wrote', async () => {
    const job = longJob(2);
    const drover = await start({ script: job.script, files: { 'CLAUDE.md': 'Ours\n' } });
    const respawn = { maxCycles: 1, clearAbove: 0 };
    const id = await drover.add({ prompt: GOAL, check: 'test -f piece-2.txt', respawn, sandbox: true });
    const { branch } = await reviewed(drover, id, 150_000);
    assert.equal(job.turns.map(({ step }) => step).join(' '), 'work update init work');
    assert.equal(git(drover.repo, 'diff', '--name-only', 'trunk', branch), 'piece-1.txt\npiece-2.txt');
  });

  it('holds any other CLI, with its profile’s variables', async () => {
    const args = ['-c', '[ ! -e "$DROVER_CHECKOUT/README.md" ] && echo $KEY > key.txt', 'other', '{prompt}'];
    const drover = await start({
      settings: { profiles: { other: { command: '/bin/sh', args, env: { KEY: 'its own' } } } },
    });
    const id = await drover.add({ agent: 'other', prompt: 'Work', sandbox: true });
    await drover.reach(id, 'review');
    assert.equal(await drover.read(id, 'key.txt'), 'its own\n');
  });

  it('passes on a resize, Ctrl+C and the signal that ended the command', async () => {
    const drover = await start();
    const run = `trap 'stty size' WINCH; trap 'echo caught' INT; echo ready > /dev/tty; until [ -e stop ]; do sleep 0.1; done; kill -TERM $$`;
    const id = await drover.add({ sandbox: true, steps: [{ run }] });
    const { session, worktree } = await drover.reach(id, (task) => task.session);
    const shows = (text) =>
      until(text, async () => (await drover.api.output({ session: session.id })).text.includes(text));
    await shows('ready');
    await drover.api.resize({ session: session.id, cols: 91, rows: 27 });
    await shows('27 91');
    await drover.api.type({ session: session.id, data: '\x03' });
    await shows('caught');
    writeFiles(worktree, { stop: '' });
    assert.equal((await drover.reach(id, 'failed')).sessions[0].exit.signal, 15);
  });

  it('reports a blocked host without stopping, and goes on once it is allowed', async () => {
    const { port } = await serve();
    const fetching = `curl -sf --noproxy '' -x "$HTTP_PROXY" -o got.txt http://localhost:${port}/; echo tried`;
    const drover = await start({ script: turn({ shell: fetching }, 'Done.') });
    const id = await drover.add({ prompt: 'Fetch', sandbox: true });
    await drover.reach(id, 'review');
    assert.ok(
      (await drover.api.timeline({ task: id })).some(({ text }) => text === `Its sandbox blocked localhost:${port}.`),
    );
    assert.match(
      reportMarkdown(await drover.api.report({})),
      new RegExp(`blocked localhost:${port}[^]*drover allow-hosts ${id}`),
    );

    await drover.api.allowHosts({ task: id });
    const task = await drover.reach(id, ({ state, diff }) => state === 'review' && diff?.files);
    assert.deepEqual([await drover.read(id, 'got.txt'), task.blockedHosts], ['served', undefined]);
  });

  it('retries a failed setup when the command allows its host, and opens the user’s shell inside', async () => {
    const { port } = await serve();
    const setup = `cat "$DROVER_CHECKOUT/.drover/config.yaml" && curl -sf --noproxy '' -x "$HTTP_PROXY" http://localhost:${port}/`;
    const drover = await start({ files: { '.drover/config.yaml': JSON.stringify({ setup }) } });
    const id = await drover.add({ sandbox: { read: '.' }, steps: [{ run: 'touch a' }] });
    assert.deepEqual((await drover.reach(id, 'failed')).blockedHosts, [`localhost:${port}`]);
    const allow = (...hosts) =>
      promisify(execFile)(builtCommand(), ['allow-hosts', id, ...hosts], { cwd: drover.repo, env: drover.env });
    await assert.rejects(allow('localhost'), new RegExp(`has not blocked localhost. It has blocked localhost:${port}`));
    await assert.rejects(allow('localhost:5432'), /Put localhost:5432 under "sandbox.network"/);
    await allow(`http://127.0.0.1:${port}/`);
    await drover.reach(id, 'review');
    await assert.rejects(allow(), /no blocked host left/);

    const { id: session } = await drover.api.addSession({ task: id });
    await drover.api.type({ session, data: 'echo "in $TMPDIR"\r' });
    await until('its answer', async () => (await drover.api.output({ session })).text.includes('in /sandbox/tmp'));
  });

  it('refuses the system calls that namespaces do not cover', async () => {
    const drover = await start();
    // With these arguments a call that got through would do nothing.
    const refused = (call, error) => `perl -e 'syscall(${call}); exit !$!{${error}}'`;
    const [keyctl, socket] = process.arch === 'x64' ? [250, 41] : [219, 198];
    const calls = [
      refused(`${keyctl}, -1`, 'ENOSYS'),
      refused('425, 0, 0', 'ENOSYS'),
      refused(`${socket}, 40, -1, 0`, 'EPERM'),
    ];
    const id = await drover.add({ sandbox: true, steps: [...calls, '[ ! -s /etc/shadow ]'].map((run) => ({ run })) });
    await drover.reach(id, 'done');
  });

  it('gives a refreshed login back to the user, and no other kind of change', async () => {
    const drover = await start();
    const path = join(drover.env.HOME, '.gemini/oauth_creds.json');
    writeFiles(drover.env.HOME, { '.gemini/oauth_creds.json': '{"token":"old"}' });
    const write = (text) => ({ shell: `echo '${text}' > "$GEMINI_CLI_HOME/.gemini/oauth_creds.json"` });
    const refreshed = () => until('the refresh', () => readFileSync(path, 'utf8').includes('new'));
    drover.model.script = turn(write('{"token":"new"}'), () => refreshed().then(() => write('{"run":"x"}')), 'Done.');
    const id = await drover.add({ agent: 'gemini', prompt: 'Refresh', sandbox: true });
    await drover.reach(id, 'review');
    await drover.api.cancel({ task: id });
    assert.equal(readFileSync(path, 'utf8'), '{"token":"new"}\n');
  });

  it('is refused when queued, and by Doctor, where bubblewrap fails or does not confine', async () => {
    const standIns = [
      [
        'echo "bwrap: No permissions to create a new namespace" >&2; exit 1',
        /No permissions.*user namespaces.*sandbox: false/,
      ],
      ['while [ "$1" != --chdir ]; do shift; done; shift 2; exec "$@"', /did not confine/],
    ];
    const drover = await start();
    assert.deepEqual((await drover.api.doctor({})).sandbox, {});
    assert.deepEqual(await drover.api.proposeSettings({ folder: drover.repo }), [{ name: 'sandbox', value: true }]);
    for (const [script, message] of standIns) {
      const folder = scratch('bin');
      writeFiles(folder, { bwrap: `#!/bin/sh\n${script}\n` });
      chmodSync(join(folder, 'bwrap'), 0o755);
      const environment = { ...drover.env, PATH: `${folder}:${drover.env.PATH}` };
      const queueing = drover.submit({ sandbox: true, steps: [{ run: 'true' }] }, { environment });
      await assert.rejects(queueing, { code: 'sandbox_unavailable', message });
      assert.match((await drover.api.doctor({ environment })).sandbox.problem, message);
    }
    for (const write of [drover.repo, drover.home, '/'])
      await assert.rejects(drover.add({ sandbox: { write }, steps: [{ run: 'true' }] }), /which no task may write/);
    assert.deepEqual(await drover.api.list({}), []);
  });
});
