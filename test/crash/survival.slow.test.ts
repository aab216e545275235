import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gate, trace } from '../support/engine';
import { held, turn } from '../support/model';
import { isRunning, parentOf } from '../support/processes';
import { git } from '../support/scratch';
import { until } from '../support/until';
import { startWindows } from './windows';

const asks = { ask: [{ question: 'Which colour?', options: ['Red', 'Blue'] }] };

describe('what survives', function () {
  this.timeout(180_000);
  let drover;
  afterEach(() => drover.dispose());

  const typesOf = (task) => drover.events.filter((event) => event.task === task).map(({ type }) => type);
  const times = (task, type) => typesOf(task).filter((each) => each === type).length;
  const agents = () => drover.workers().filter((pid) => drover.keepers().includes(parentOf(pid)));
  const question = (task) => until('a question', async () => (await drover.api.questions({ task }))[0]);

  it('a killed host: the same agent goes on, and a question asked meanwhile is put once and answered', async () => {
    const reply = held();
    drover = await startWindows({ script: turn(reply.reply, ({ results }) => `Heard: ${results[0]}`) });
    const task = await drover.add({ prompt: 'Paint it' });
    await until('the turn', () => drover.model.requests.length > 0);
    const before = agents();
    const [{ id: session }] = (await drover.api.get({ task })).sessions;

    await drover.closeHost('SIGKILL');
    reply.release(asks);
    const journal = join(drover.home, 'sessions', session, 'journal.000001.jsonl');
    await until('the agent to ask', () => readFileSync(journal, 'utf8').includes('"held":true'));
    drover.open();
    const { id } = await question(task);
    await drover.closeHost('SIGKILL');
    drover.open();
    assert.deepEqual([(await question(task)).id, agents()], [id, before]);

    await drover.api.answer({ question: id, answer: 'Blue' });
    const { summary, sessions } = await drover.reach(task, 'review');
    assert.match(summary, /Heard: .*Blue/);
    assert.deepEqual([sessions.length, times(task, 'question.asked'), times(task, 'step.completed')], [1, 1, 1]);
  });

  it('a reboot: a turn resumes its conversation once, a question is still there, and a command is not run again', async () => {
    const [ran, never] = [trace(), held()];
    const script = ({ prompts, results, prompt }) => {
      if (prompts.length > 1) return `Resumed with: ${prompt}`;
      if (prompt.includes('Ask')) return asks;
      return results.length === 0 ? { write: { path: 'half.txt', content: 'half' } } : never.reply;
    };
    drover = await startWindows({ script });
    const working = await drover.add({ prompt: 'Work' });
    const waiting = await drover.add({ prompt: 'Ask' });
    const command = await drover.add({ steps: [{ run: `${ran.add('ran')}; echo x > kept.txt; ${gate().wait}` }] });
    const { id } = await question(waiting);
    await until('the work', () => ran.lines().length > 0 && drover.model.requests.some(({ results }) => results[0]));
    // Claude Code writes its transcript a moment after the fact.
    await until('both transcripts', () => transcripts(drover).filter((text) => text.includes('tool_use')).length === 2);

    await drover.reboot();
    drover.open();
    const resumed = await drover.reach(working, 'review');
    assert.deepEqual([resumed.attempts, git(drover.repo, 'show', `${resumed.branch}:half.txt`)], [1, 'half']);
    assert.match(resumed.summary, /^Resumed with: You were cut off/);
    assert.equal((await drover.timeline(working)).filter((line) => /Resuming the conversation/.test(line)).length, 1);

    assert.equal((await question(waiting)).id, id);
    await drover.api.answer({ question: id, answer: 'Blue' });
    assert.match((await drover.reach(waiting, 'review')).summary, /^Resumed with: [^]*Blue/);

    assert.match((await drover.reach(command, 'failed')).detail, /interrupted/);
    assert.deepEqual(ran.lines(), ['ran']);
  });

  it('a window that closes: it waits for no session, and the other window carries on with them', async () => {
    const [ran, door] = [trace(), gate()];
    drover = await startWindows();
    const task = await drover.add({
      steps: [{ run: `trap '' TERM HUP; ${ran.add('one')}; ${door.wait}` }, { run: ran.add('two') }],
    });
    await until('the first step', () => ran.lines().length > 0);
    const [shell] = agents();
    drover.open();
    assert.equal(await drover.closeHost('SIGTERM'), 0);
    assert.equal(isRunning(shell), true);
    door.open();
    await drover.reach(task, 'done');
    assert.deepEqual(ran.lines(), ['one', 'two']);
  });

  it('a frozen host: no other window writes meanwhile, and it catches up when it wakes', async () => {
    const [ran, door] = [trace(), gate()];
    drover = await startWindows();
    const task = await drover.add({ steps: [{ run: `${ran.add('one')}; ${door.wait}` }, { run: ran.add('two') }] });
    await until('the first step', () => ran.lines().length > 0);
    const [host] = drover.windows;
    process.kill(host.pid, 'SIGSTOP');
    drover.open();
    door.open();
    await until('the step to end', () => drover.workers().length === 0);
    process.kill(host.pid, 'SIGCONT');

    await drover.reach(task, 'done');
    const log = () => readFileSync(join(drover.home, 'drover.log'), 'utf8');
    await until('the second window to join', () => log().includes('Connected to the engine'));
    assert.deepEqual([ran.lines(), log().match(/Hosting the engine/g).length], [['one', 'two'], 1]);
  });

  it('a full disk: new work is refused, Cancel ends its process, and the rest goes on when there is room', async () => {
    const [ran, door] = [trace(), gate()];
    drover = await startWindows();
    const doomed = await drover.add({ steps: [{ run: `${ran.add('$$')}; ${gate().wait}` }] });
    const pid = await until('its process', () => ran.lines()[0]);
    const patient = await drover.add({ steps: [{ run: `${ran.add('one')}; ${door.wait}` }, { run: ran.add('two') }] });
    await until('the first step', () => ran.lines().length === 2);
    // A limit on file size fails writes as a full disk does, and needs no mount.
    const limit = (bytes) => execFileSync('prlimit', [`--pid=${drover.windows[0].pid}`, `--fsize=${bytes}:`]);

    limit(0);
    await assert.rejects(drover.add({ steps: [{ run: ran.add('refused') }] }), { code: 'disk_full' });
    await drover.api.cancel({ task: doomed }).catch((error) => assert.equal(error.code, 'disk_full'));
    assert.equal(isRunning(pid), false);
    door.open();
    await until('the step to end', () => drover.workers().length === 0);
    assert.match((await drover.api.queue({})).notices.join(), /full/);

    limit('unlimited');
    await drover.reach(patient, 'done');
    await drover.closeHost('SIGKILL');
    drover.open();
    assert.deepEqual((await drover.api.list({})).map(({ state }) => state).sort(), ['cancelled', 'done']);
    assert.deepEqual(ran.lines(), [pid, 'one', 'two']);
  });

  it('a step killed inside git: the lock that it leaves does not stop its work from being saved', async () => {
    drover = await startWindows();
    const run = `echo x > a.txt; [ -e again ] && exit; touch again "$(git rev-parse --git-path index.lock)"; kill -9 $$`;
    const task = await drover.add({ steps: [{ run }], retry: { attempts: 2, delay: '1s' } });
    const { branch } = await drover.reach(task, 'review');
    assert.equal(git(drover.repo, 'show', `${branch}:a.txt`), 'x');
  });

  it('of a landed task: its `env` in one private file, and nothing of its submitter’s environment', async () => {
    drover = await startWindows();
    const env = { TOKEN: 'made-up-token-4711' };
    const task = await drover.add({
      steps: [{ run: 'echo $TOKEN; touch a' }],
      check: 'echo $TOKEN',
      env,
      land: 'auto',
    });
    await drover.reach(task, 'done');
    await drover.closeHost('SIGTERM');
    const holders = (text) => filesUnder(drover.home).filter((path) => readFileSync(path).includes(text));
    const kept = join(drover.home, 'tasks', task, 'private.json');
    assert.deepEqual([holders(env.TOKEN), statSync(kept).mode & 0o777], [[kept], 0o600]);
    assert.deepEqual(holders(drover.env.ANTHROPIC_API_KEY), []);
  });
});

const filesUnder = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());

const transcripts = ({ env }) =>
  filesUnder(join(env.CLAUDE_CONFIG_DIR, 'projects')).map((path) => readFileSync(path, 'utf8'));
