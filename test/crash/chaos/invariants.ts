import { spawnSync } from 'node:child_process';
import { git } from '../../support/scratch';

/** What a kill may rightly lead to. Any other failure or refusal is a fault. */
const DUE_TO_A_KILL = /was interrupted|signal 9|SIGKILL|The check failed|check fails/;
/** The user acts on a list that may be a moment old. */
const STALE_VIEW = ['question_closed', 'wrong_state'];

const count = (items, test) => items.filter(test).length;

/** Compares what Drover acknowledged and reported with what really ran, and with git. Returns what is wrong. */
export async function violations(drover, workload, user) {
  const { api, events, repo } = drover;
  const found = [...drover.crashes, ...drover.loggedErrors()];
  const expect = (holds, problem) => holds || found.push(problem);

  expect(
    events.every(({ seq }, index) => seq === index + 1),
    'An event was lost or repeated.',
  );
  const stored = await api.list({ shelves: ['none', 'archived', 'removed'] });
  expect(stored.length === user.tasks.size, `${user.tasks.size} tasks were acknowledged and ${stored.length} stored.`);
  for (const { code, message } of user.refusals) {
    expect(STALE_VIEW.includes(code) || DUE_TO_A_KILL.test(message), `Refused with ${code}: ${message}`);
  }

  const landedFiles = git(repo, 'ls-tree', '--name-only', 'trunk').split('\n');
  for (const [id, name] of user.tasks) {
    const facts = {
      ...{ name, repo, workload, landedFiles },
      task: await api.get({ task: id }),
      events: events.filter(({ task }) => task === id),
      answers: user.answers.filter(({ task }) => task === id),
    };
    const problems = [checkSteps, checkAnswers, checkLanding].flatMap((check) => [...check(facts)]);
    if (problems.length > 0)
      found.push([`${name} (${id}):`, ...problems, '', ...(await drover.timeline(id)).slice(-60)].join('\n  '));
  }

  expect(git(repo, 'status', '--porcelain') === '', "The user's checkout is not clean.");
  const worktrees = git(repo, 'worktree', 'list');
  expect(!worktrees.includes('\n'), `Worktrees are left:\n${worktrees}`);
  git(repo, 'fsck', '--no-dangling');
  return [...new Set(found)];
}

function* checkSteps({ task, name, events, workload, answers }) {
  let seen = new Set();
  for (const { type, step, detail } of events) {
    if (type === 'task.started') seen = new Set();
    if (type === 'task.failed' && !DUE_TO_A_KILL.test(detail)) yield `It failed: ${detail}`;
    if (!type.startsWith('step.')) continue;
    const what = `Step ${step} ${type === 'step.started' ? 'started' : 'ended'}`;
    if (seen.has(what)) yield `${what} twice in one attempt.`;
    seen.add(what);
  }
  for (const [index, step] of task.spec.steps.entries()) {
    if (step.kind !== 'run') continue;
    const times = (type) => count(events, (event) => event.type === type && event.step === index);
    const runs = workload.traced(name, step.name).map(([answer]) => answer);
    const first = count(runs, (answer) => !answer);
    if (first > times('step.started') || first < times('step.completed')) {
      yield `Step ${index} ran ${first} times, started ${times('step.started')} and completed ${times('step.completed')}.`;
    }
    if (answers.some(({ text }) => count(runs, (answer) => answer === text) > 1))
      yield 'A step ran twice for an answer.';
  }
}

function* checkAnswers({ task, events, answers, workload }) {
  for (const { question, attempt, text } of answers) {
    const told = events.filter((event) => event.type === 'question.answered' && event.question === question);
    if (told.length !== 1 || !told[0].answer.includes(text)) yield `${text} was stored ${told.length} times.`;
    // An attempt that failed said so, and the next one asks for itself.
    if (attempt === task.attempts && !workload.wasHeard(text)) yield `${text} never reached whoever asked.`;
  }
}

function* checkLanding({ task, name, events, repo, workload, landedFiles, answers }) {
  const landings = events.filter(({ type }) => type === 'task.landed');
  if (!task.landed || landings.length !== 1) {
    yield `It is ${task.state} (${task.detail ?? task.warning}), and landed ${landings.length} times.`;
    return;
  }
  const { commit } = landings[0].commits[0];
  if (spawnSync('git', ['merge-base', '--is-ancestor', commit, 'trunk'], { cwd: repo }).status !== 0) {
    yield `${commit} is not on the base.`;
  }
  const commits = workload.traced(name, 'committed');
  for (const file of [`${name}.txt`, `${name}.answer`, ...commits.map(([, file]) => file)]) {
    if (!landedFiles.includes(file)) yield `${file} did not land.`;
  }
  for (const [made] of commits) {
    if (git(repo, 'for-each-ref', '--count=1', '--contains', made) === '') yield `No ref holds the commit ${made}.`;
  }
  const written = landedFiles.includes(`${name}.answer`) && git(repo, 'show', `trunk:${name}.answer`);
  if (!answers.some(({ text }) => text === written)) yield `It landed with "${written}", which it was never told.`;
}
