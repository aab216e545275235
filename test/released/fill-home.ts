// Brings a task to every state, through the Api of the release that is being saved.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { asking, shell } from '../cli/drover';
import { held, turn } from '../support/model';
import { keepersOf, kill, processesWith } from '../support/processes';
import { writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { accountsOf } from './archive';

/** Commands that the user has allowed for good, and one that waits for permission. */
export const allowed = { inRepository: 'touch for-the-repository', forTask: 'touch for-the-task' };
const notYetAllowed = 'touch asked-for';

export const repositoryFiles = {
  'README.md': '# Sample\n',
  '.gitignore': '.env\nprepared\n',
  '.drover/config.yaml': JSON.stringify({
    setup: 'touch prepared',
    teardown: 'rm -f prepared',
    copy: ['.env'],
    scripts: { greet: 'echo hello' },
    mcpServers: { tracker: { command: 'false', env: { KEY: '${TOKEN}' } } },
  }),
};

/** An agent's task, whose prompt tells the scripted model which one it is. */
export const job = (title, fields = {}) => ({ title, prompt: `Do the job "${title}".`, ...fields });
export const jobOf = ({ history }) => /Do the job "([^"]+)"/.exec(history)?.[1];

const HOUR_MS = 3_600_000;
const never = new Promise(() => {});
const write = (path) => ({ write: { path, content: 'one\ntwo\nthree\n' } });
const waitFor = (file) => `until [ -e "$HOME/${file}" ]; do sleep 0.1; done`;

function scriptOf({ unseen, pausing }) {
  let cycles = 0;
  const scripts = {
    Reviewed: turn(write('reviewed.txt'), { shell: allowed.inRepository }, 'Wrote reviewed.txt.'),
    Permission: turn({ shell: allowed.forTask }, { shell: notYetAllowed }),
    Question: turn({ ask: [{ question: 'Which indent?', options: ['Spaces', 'Tabs'] }] }),
    Plan: turn({ plan: 'First one thing, then the other.' }),
    Interrupted: turn(write('interrupted.txt'), never),
    Interactive: turn(write('interactive.txt'), 'Wrote interactive.txt.'),
    Paused: turn(write('paused.txt'), pausing.reply),
    Limited: () => ({ limit: { resetsAtMs: Date.now() + 3 * HOUR_MS } }),
    'Logged out': () => ({ error: { status: 401, message: 'Invalid API key' } }),
    'In a turn': turn(write('half.txt'), never),
    'Turn ended unseen': turn(write('unseen.txt'), unseen.reply),
    Cycling: turn(() => write(`piece-${++cycles}.txt`), 'A piece is in.'),
  };
  return (request) => {
    if (request.prompt.includes('Reply with a hand-over note')) return 'Note: a piece is in.';
    if (jobOf(request)) return scripts[jobOf(request)](request);
    // Only init comes with no job. The second one is where the cycle is cut off.
    return cycles < 2 ? 'Read it all.' : turn(write('CLAUDE.md'), never)(request);
  };
}

/** `record` is called once all is in place. The engine is then closed, some work ends unseen, and the power goes. */
export async function fillHome({ connection, model, home, repo, env }, record) {
  const { api } = connection;
  const replies = { unseen: held(), pausing: held() };
  model.script = scriptOf(replies);
  const add = async (value, options = {}) => (await api.submit({ folder: repo, source: { value }, ...options }))[0].id;
  const reach = (task, wanted) =>
    until(
      async () => `${wanted} of ${JSON.stringify(await api.get({ task }))}`,
      async () => {
        const detail = await api.get({ task });
        return (typeof wanted === 'function' ? wanted(detail) : [detail.state, detail.reason].includes(wanted)) && task;
      },
      120_000,
    );
  const bring = async (value, wanted, options = {}) => reach(await add(value, options), wanted);
  const questionOf = (task) => until('a question', async () => (await api.questions({ task }))[0], 120_000);
  const answer = async (task, answer) => api.answer({ question: (await questionOf(task)).id, answer });
  const hasWritten = (path) =>
    until(path, () => model.requests.some(({ results }) => results[0]?.includes(path)), 120_000);
  const isInStep = ({ session }) => session?.kind === 'run';

  writeFiles(repo, { '.env': 'LOCAL=1\n' });
  const profiles = { mine: { extends: 'claude', model: 'haiku' } };
  await api.configure({ settings: { keepAwake: false, judge: false, concurrency: 20, maxLiveAgents: 20, profiles } });

  async function finishedTasks() {
    await bring(shell('Done', [{ script: 'greet' }, 'seq 3000']), 'done');
    await api.archive({ task: await bring(shell('Archived', 'true'), 'done') });
    await api.remove({ task: await bring(shell('Removed', 'echo kept > removed.txt'), 'review') });
    await api.discard({ task: await bring(shell('Discarded', 'echo kept > discarded.txt'), 'review') });
    await api.cancel({ task: await bring(shell('Cancelled', asking('Go on?')), 'waiting') });
    const skipped = await bring(shell('Skipped', [asking('Go on?'), 'true']), 'waiting');
    await api.skipStep({ task: skipped });
    await reach(skipped, 'done');
    await bring(shell('Failed its check', 'touch bad.txt', { check: 'false' }), 'failed');
    await bring(shell('Timed out', waitFor('nothing'), { timeout: '1s' }), 'failed');
    const retry = { attempts: 2, delay: '1s' };
    const failed = await bring(shell('Failed', 'test -e "$HOME/mended"', { retry }), 'failed');
    await bring(shell('Follower', 'touch follower.txt', { after: failed }), 'task');
  }

  async function reviewedTask() {
    const task = await add(job('Reviewed', { permissions: 'ask', check: 'test -e reviewed.txt' }));
    await answer(task, 'Allow');
    await answer(task, 'Always allow in this repository');
    await reach(task, 'review');
    const comment = (line, text) => api.addComment({ task, path: 'reviewed.txt', line, endLine: 3, text });
    await comment(1, 'Count further.');
    model.script = () => 'That is far enough.';
    await api.requestChanges({ task });
    await reach(task, 'review');
    model.script = scriptOf(replies);
    await comment(2, 'Spell it in French: «deux».');
  }

  await Promise.all([finishedTasks(), reviewedTask()]);
  await bring(shell('Conflicting', 'echo mine > landed.txt'), 'review');
  const check = `[ ! -e landed.txt ] || ${waitFor('unseen')}`;
  const landing = await bring(shell('Landing', 'touch landing.txt', { check }), 'review');
  await bring(shell('Landed', 'echo theirs > landed.txt', { land: 'auto', check: 'true' }), 'done');
  api.land({ tasks: [landing] }).catch(() => undefined);
  await reach(landing, ({ phase, sessions }) => phase === 'landing' && sessions.at(-1).endedAtMs === undefined);

  await add({
    title: 'Draft',
    draft: true,
    steps: [
      { name: 'think', prompt: 'Think.', agent: 'codex', model: 'small' },
      { mcp: { server: 'tracker', tool: 'get_issue', args: { number: 1 } } },
      { prompt: 'Act.' },
    ],
    ...{ agent: 'mine', fallback: ['codex'], priority: 'high', context: ['README.md'], instructions: 'Be brief.' },
    ...{ timeout: '2h', continueOnFailure: false, respawn: 'overnight', land: { strategy: 'rebase', push: false } },
  });
  // This is long enough to bring a snapshot, so what follows it is in the journal alone.
  await add({ title: 'Long', draft: true, prompt: 'A long prompt.\n'.repeat(10_000), budget: 5 });
  await bring(shell('Later', 'true', { schedule: 'in 5h' }), 'time');
  await bring(shell('Yearly', 'true', { schedule: { cron: '0 2 1 7 *', zone: 'Europe/Paris' } }), 'time');
  await bring(shell('Backing off', 'test -e "$HOME/mended"', { retry: { delay: '2h' } }), 'backoff');
  const questions = { after: '5h', then: 'skip' };
  await bring(shell('Step question', asking('Which colour?', ['Red', 'Blue']), { questions }), 'waiting');

  const { limited, loggedOut } = accountsOf(env);
  await bring(job('Limited'), 'limit', { environment: limited });
  await bring(job('Logged out'), 'waiting', { environment: loggedOut });
  await bring(job('Question'), 'waiting');
  await bring(job('Plan', { permissions: 'plan' }), 'waiting');
  const permission = await add(job('Permission', { permissions: 'ask' }));
  await answer(permission, 'Allow for this task');
  await questionOf(permission);

  const interrupted = await add(job('Interrupted'));
  await hasWritten('interrupted.txt');
  await api.interrupt({ task: interrupted });
  await reach(interrupted, 'interrupted');

  const { id: interactive } = await api.newSession({ folder: repo, options: { title: 'Interactive' } });
  await reach(interactive, 'idle');
  await api.send({ task: interactive, text: job('Interactive').prompt });
  await hasWritten('interactive.txt');
  await reach(interactive, 'idle');

  const paused = await add(job('Paused', { respawn: 'default' }));
  await hasWritten('paused.txt');
  await api.respawn({ task: paused, action: 'pause' });
  replies.pausing.release('A piece is in.');
  await reach(paused, 'paused');

  await add(job('Cycling', { respawn: { clearAbove: 0 } }));
  await hasWritten('CLAUDE.md');
  const inTurn = await add(job('In a turn'));
  await hasWritten('half.txt');
  await api.send({ task: inTurn, text: 'Then tidy up.' });
  const unseen = await add(job('Turn ended unseen'));
  await hasWritten('unseen.txt');
  const steps = [`echo first >> steps.txt; ${waitFor('unseen')}`, 'echo "second $TOKEN" >> steps.txt'];
  const step = await bring(shell('Step ended unseen', steps, { env: { TOKEN: 'made-up-token' } }), isInStep);
  await bring(shell('In a step', `echo ran >> steps.txt; ${waitFor('nothing')}`), isInStep);

  await api.pauseQueue({ paused: true });
  await bring(shell('Behind the pause', 'true'), 'pause', { concurrency: 1, key: 'a-key-of-my-own' });
  const recorded = await record();
  const lastSessions = await Promise.all(
    [unseen, step, landing].map(async (task) => (await api.get({ task })).sessions.at(-1).id),
  );
  await connection.close();

  replies.unseen.release('Wrote unseen.txt.');
  writeFiles(env.HOME, { unseen: '' });
  const [agent, ...commands] = lastSessions.map((id) => join(home, 'sessions', id));
  await until('the turn to end', () => textUnder(agent).includes('"hook_event_name":"Stop"'));
  await until('the commands to end', () => commands.every((folder) => textUnder(folder).includes('"type":"exit"')));
  // Claude Code writes its transcript a moment after the fact.
  await until('the transcript', () => textUnder(join(env.CLAUDE_CONFIG_DIR, 'projects')).includes('Wrote unseen.txt.'));
  await until('every process to go', () => !killAll(home));
  return recorded;
}

const textUnder = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith('.jsonl'))
    .map((name) => readFileSync(join(folder, name), 'utf8'))
    .join('');

/** Kills a home's keepers and all that they run, and says whether there was any. */
export const killAll = (home) =>
  [...keepersOf(home), ...processesWith('environ', `DROVER_HOOK_SCRIPT=${home}/`)].filter(kill).length > 0;
