// Uses a checkout's command and Api on a release's saved home, and notes how each use is answered.
import { join } from 'node:path';
import { dismissUsers, jsonLines, shell, user } from '../cli/drover';
import { scratch } from '../support/scratch';
import { shapeOf } from './compare';
import { openReleased } from './releases';

/** In these tables, `@Title` stands for the id of the saved task with that title. */
const READING = [
  ['list', '--archived', '--state', 'draft,queued,review,done,failed,cancelled'],
  ['show', '@Reviewed'],
  ['show', '@Draft'],
  ['timeline', '@Reviewed'],
  ['questions'],
  ['diff', '@Reviewed'],
  ['report'],
  ['doctor'],
  ['replay', '--agent', 'claude', 'RECORDING'],
  ['show', 'nothing'],
  ['list', '--no-such-flag'],
  ['run', 'no-such-file.yaml'],
];
const CHANGING = [
  ['add', 'A new task', '--draft'],
  ['cancel', '@Later'],
  ['land', '@Conflicting'],
];

const source = { value: { prompt: 'Another prompt' } };
/** A method, the title of its task if it takes one, and the rest of its argument. They are called in this order. */
const CALLS = [
  ['queue'],
  ['agents'],
  ['exportTask', 'Draft'],
  ['duplicate', 'Draft'],
  ['edit', 'Long', { source }],
  ['prioritise', 'Follower', { priority: 'urgent' }],
  ['archive', 'Done'],
  ['checkpoints', 'Reviewed'],
  ['comments', 'Reviewed'],
  ['addComment', 'Reviewed', { path: 'reviewed.txt', line: 1, text: 'Why?' }],
  ['landingPreview', 'Reviewed'],
  ['restoreCheckpoint', 'Failed its check', { checkpoint: 1 }],
  ['inspectFolder', undefined, { folder: 'REPO' }],
  ['restore', 'Removed'],
  ['markDone', 'Removed'],
  ['discard', 'Timed out'],
  ['retry', 'Failed'],
  ['enqueue', 'Long'],
  ['pauseQueue', undefined, { paused: true }],

  ['get'],
  ['get', undefined, { task: 'nothing' }],
  ['submit', undefined, { folder: 'REPO', source: { value: { promt: 'A slip' } } }],
  ['submit', undefined, { folder: 'REPO', source: { value: { prompt: 'Go', agent: 'nobody' } } }],
  ['submit', undefined, { folder: 'REPO', source: { value: { prompt: 'Go', base: 'nowhere' } } }],
  ['submit', undefined, { folder: 'EMPTY', source }],
  ['configure', undefined, { settings: { concurrency: 0 } }],
  ['answer', undefined, { question: 'nothing', answer: 'Yes' }],
  ['answer', undefined, { question: '@Logged out', answer: 'Maybe' }],
  ['output', undefined, { session: 'nothing' }],
  ['enqueue', 'Reviewed'],
  ['addSession', 'Reviewed', { script: 'nothing' }],
  ['restoreCheckpoint', 'Reviewed', { checkpoint: 99 }],
  ['editComment', 'Reviewed', { comment: 'nothing', text: 'Why?' }],
  ['addComment', 'Reviewed', { path: 'reviewed.txt', line: 99, text: 'Why?' }],
  ['createPullRequest', 'Reviewed'],
  ['requestChanges', 'Conflicting'],
  ['land', undefined, { tasks: ['@Draft'] }],
];

/** Each leaves all that it can to the defaults. */
const SHORTEST_TASKS = [
  {},
  { check: 'true', retry: {}, land: 'auto' },
  { retry: 2, land: 'merge', questions: { after: '1m', then: 'deny' } },
  { respawn: 'default' },
  { respawn: 'overnight' },
];

async function answersInNewHome(command) {
  const { drover, start, file, json } = user({ command });
  const exitOf = async (task) => ({ exit: (await drover('run', file(task))).code });
  const answers = {
    'drover config get': { value: await json('config', 'get') },
    'drover run, when all succeed': await exitOf(shell('Good', 'true')),
    'drover run, when a task fails': await exitOf(shell('Bad', 'false')),
  };
  const running = start(['run', file(shell('Slow', 'sleep 60')), '--json']);
  await running.prints(/step\.started/);
  running.kill('SIGINT');
  const { code, out } = await running.ended;
  return { ...answers, 'drover run, at Ctrl+C': { exit: code, shape: shapeOf(jsonLines(out)[0]) } };
}

/** By use: its `exit` code, its error's `code`, the `shape` of its JSON, or its very `value`. */
export async function answersOf(checkout, version) {
  const { api, repo, home, env, told, idOf, settle, close } = await openReleased(version, { checkout });
  const command = join(checkout, 'dist/drover.cjs');
  const { drover } = user({ command, repo, home, env });
  const recording = join(home, 'sessions', told.tasks.Limited.detail.sessions.at(-1).id, 'output.000001.cast');
  const places = { REPO: repo, EMPTY: scratch('empty'), RECORDING: recording };
  const fill = (text) => (text.startsWith('@') ? idOf(text.slice(1)) : (places[text] ?? text));
  const filled = (value) =>
    JSON.parse(JSON.stringify(value), (_, part) => (typeof part === 'string' ? fill(part) : part));

  async function run(args) {
    const { code, out } = await drover(...filled(args), '--json');
    return [`drover ${args.join(' ')}`, { exit: code, shape: shapeOf(jsonLines(out)) }];
  }
  try {
    await settle();
    const answers = Object.fromEntries(await Promise.all(READING.map(run)));
    for (const args of CHANGING) Object.assign(answers, Object.fromEntries([await run(args)]));
    for (const [method, title, rest] of CALLS) {
      const params = { ...(title && { task: `@${title}` }), ...rest };
      answers[`${method}(${JSON.stringify(params)})`] = await api[method](filled(params)).then(
        (result) => ({ shape: shapeOf(result) }),
        ({ code, data }) => ({ code, shape: shapeOf({ data }) }),
      );
    }

    for (const fields of SHORTEST_TASKS) {
      const value = { prompt: 'Go', ...fields };
      const [{ id }] = await api.submit({ folder: repo, source: { value }, draft: true });
      answers[`the task ${JSON.stringify(value)}`] = { value: (await api.get({ task: id })).spec };
    }
    return { ...answers, ...(await answersInNewHome(command)) };
  } finally {
    await close();
    await dismissUsers();
  }
}
