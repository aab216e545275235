// The steps that a sequence is drawn from.
import { existsSync } from 'node:fs';
import { allows } from '../../src/core/task/actions';
import { baseSteps, commitInWorktree, editWorktree } from './by-hand';
import { land } from './landing';
import { CHECKS, STEP_MS } from './world';

/** Enough to overlap and to follow one another. Each one more is read again after every step. */
const MOST_OPEN_TASKS = 3;

const isOpen = ({ view }) => view.state !== 'done' && view.shelf !== 'removed';
const hasRoom = ({ tasks }) => tasks.filter(isOpen).length < MOST_OPEN_TASKS;
/** At any time that its agent is not writing. */
const isEditable = (view) => view.worktree && existsSync(view.worktree) && view.phase !== 'step';
const offered = (action) => (view) => allows(view, action);
const calling =
  (method, params = {}) =>
  ({ call }, { id }) =>
    call(method, { task: id, ...params });

async function addTask({ call, tasks, chance, checkout, note }) {
  const name = `T${tasks.length + 1}`;
  const after = tasks.slice(-3).filter(({ view }) => ['review', 'running', 'done'].includes(view.state) && chance(25));
  const check = { run: CHECKS[0], repairs: chance(50) ? 1 : 0 };
  const value = { title: name, prompt: 'Work.', check, after: after.map(({ id }) => id) };
  note([name, ...after.map((other) => `after ${other.name}`)].join(' '));
  const [view] = (await call('submit', { folder: checkout, source: { value } })) ?? [];
  const follows = after.flatMap((other) => [other, ...other.follows]);
  if (view) tasks.push({ id: view.id, name, view, follows, check: check.run, markers: new Set() });
}

async function newCheck({ call, random }, task) {
  const command = random.pick([undefined, ...CHECKS]);
  if (await call('check', { task: task.id, command })) task.check = command ?? task.check;
}

async function restoreCheckpoint({ call, random, chance, note }, { id }) {
  const checkpoint = random.pick((await call('checkpoints', { task: id })) ?? [])?.number ?? 1;
  note(`number ${checkpoint}`);
  await call('restoreCheckpoint', { task: id, checkpoint, allowMarkers: chance(50) });
}

async function answer({ call, random }, { id }) {
  const [question] = await call('questions', { task: id });
  await call('answer', { question: question.id, answer: random.pick(question.parts[0].options).label });
}

async function restart({ machine, chance }) {
  await (chance(50) ? machine.stop() : machine.lose());
  await machine.start();
}

/** Each has a weight, the tasks that it applies to, and what it does to one. */
const taskSteps = {
  'edit a worktree': [10, isEditable, (world, { view }) => world.note(editWorktree(world, view.worktree))],
  'commit in a worktree': [3, isEditable, (world, { view }) => world.note(commitInWorktree(world, view.worktree))],
  'follow up': [6, offered('sendFollowUp'), calling('send', { text: 'Go on.' })],
  retry: [8, offered('retry'), calling('retry')],
  check: [5, ({ state, shelf }) => ['review', 'failed'].includes(state) && !shelf, newCheck],
  'restore a checkpoint': [6, offered('restoreCheckpoint'), restoreCheckpoint],
  'interrupt a turn': [15, offered('interrupt'), calling('interrupt')],
  'finish an interrupted task': [6, offered('finish'), calling('finish')],
  answer: [15, offered('answerQuestion'), answer],
  cancel: [3, offered('cancel'), calling('cancel')],
  land: [16, offered('land'), land],
  'mark done': [1, offered('markDone'), calling('markDone')],
  remove: [3, (view) => isOpen({ view }), calling('remove')],
  discard: [1, (view) => isOpen({ view }), calling('discard')],
  restore: [5, (view, world) => allows(view, 'restoreTask') && hasRoom(world), calling('restore')],
};

function possibleSteps(world) {
  const { tasks, random, chance, oracle, note, log } = world;
  const onBase = Object.entries(baseSteps).map(([name, [weight, act]]) => {
    return { name, weight, take: () => note(oracle.byHand(() => act(world))) };
  });
  const onTasks = Object.entries(taskSteps).map(([name, [weight, applies, act]]) => {
    const candidates = tasks.filter(({ view }) => applies(view, world));
    function take() {
      const task = random.pick(candidates);
      log.push(`${log.pop()}: ${task.name} (${task.view.state})`);
      // The list is read after every step, so only this edit is one that Drover has had no chance to see.
      if (isEditable(task.view) && chance(30)) note(`first ${editWorktree(world, task.view.worktree)}`);
      return act(world, task);
    }
    return { name, weight: candidates.length > 0 ? weight : 0, take };
  });
  return [
    ...onBase,
    ...onTasks,
    { name: 'add a task', weight: hasRoom(world) ? 16 : 0, take: () => addTask(world) },
    { name: 'restart', weight: 1, take: () => restart(world) },
  ];
}

/** Takes one step at random, lets Drover work, and checks the invariants. */
export async function takeStep(world, number) {
  const { name, take } = world.random.pick(possibleSteps(world).flatMap((step) => Array(step.weight).fill(step)));
  world.log.push(`${String(number).padStart(4)} ${name}`);
  world.count(`step: ${name}`);
  await take();
  await world.machine.pass(STEP_MS);
  await world.verify();
}
