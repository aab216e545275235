// Landing, and all that can happen in the middle of it.
import assert from 'node:assert/strict';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { landStrategies } from '../../src/core/task/spec';
import { hook } from '../git/repositories';
import { baseSteps, editWorktree } from './by-hand';
import { FAULTS, STEP_MS } from './world';

/** About as many calls to git and the disk as a landing makes. */
const CALLS_IN_A_LANDING = 90;
/** The calls around which most can go wrong, and which a point picked from all of them would seldom hit. */
const TURNING_POINTS = ['commitAll', 'mergeIn', 'assertMovable', 'author', 'moveBranch', 'push', 'removeWorktree'];

/** Does `act` at a random point. What that returns, if anything, is called once the landing has answered. */
const atSomePoint = (act) => (world, landing) => {
  const { machine, random, chance, note } = world;
  const point = chance(50) ? random.pick(TURNING_POINTS) : undefined;
  let [left, afterwards] = [random.below(CALLS_IN_A_LANDING), undefined];
  const isDue = (name) => (point ? name === point : left-- === 0);
  machine.interrupt({
    isDue,
    act() {
      note(`interrupted after ${point ?? 'some call'}`);
      afterwards = act(world, landing);
    },
  });
  return async () => {
    machine.interrupt();
    await afterwards?.();
    return afterwards !== undefined;
  };
};

const duringCheck =
  (act) =>
  (world, { task }) => {
    world.duringCheck = (folder = task.view.worktree) => {
      if (!folder) return;
      world.duringCheck = undefined;
      world.note(`meanwhile: ${act(world, folder)}`);
    };
    return () => {
      const happened = !world.duringCheck;
      world.duringCheck = undefined;
      return happened;
    };
  };

/** Each sets itself up, and returns what clears it away and says whether it happened. */
const interruptions = {
  'the call is aborted': atSomePoint((_, { caller }) => {
    caller.abort();
    return () => undefined;
  }),
  'the task is cancelled': atSomePoint(({ call }, { task }) => {
    const cancelled = call('cancel', { task: task.id });
    cancelled.catch(() => undefined);
    return () => cancelled;
  }),
  'the engine stops': atSomePoint(({ machine }) => {
    const stopped = machine.stop();
    return () => stopped.then(machine.start);
  }),
  'the engine is lost': atSomePoint(({ machine }) => {
    machine.lose();
    return machine.start;
  }),
  // The hook runs when git has written the checkout's files and is about to move the branch.
  'git is killed'({ checkout, random }) {
    const file = join(checkout, '.git/hooks/reference-transaction');
    const kill = `rm "$0"; kill -${random.pick(['INT', 'KILL'])} $PPID`;
    hook(checkout, 'reference-transaction', `if [ $1 = prepared ] && grep -q ' refs/heads/trunk$'; then ${kill}; fi`);
    return () => {
      const happened = !existsSync(file);
      rmSync(file, { force: true });
      return happened;
    };
  },
  'the worktree is edited': duringCheck(editWorktree),
  'the base or the remote changes': duringCheck((world) => {
    const [name, [, act]] = world.random.pick(Object.entries(baseSteps));
    return `${name}: ${world.oracle.byHand(() => act(world))}`;
  }),
};

export async function land(world, task) {
  const { random, chance, oracle, machine, tasks, note, count } = world;
  const others = tasks.filter((other) => other !== task && other.view.state === 'review' && chance(15));
  const options = { strategy: random.pick(landStrategies), push: chance(50), allowMarkers: chance(5) };
  const interruption = chance(45) ? random.pick(Object.keys(interruptions)) : undefined;
  note(`${JSON.stringify(options)} ${others.map(({ name }) => `and ${name} `).join('')}${interruption ?? ''}`);

  const landed = () => tasks.filter(({ view }) => view.landed);
  const before = landed();
  Object.assign(oracle, { allowMarkers: options.allowMarkers, baseMoved: false });
  const caller = new AbortController();
  const finish = interruptions[interruption]?.(world, { task, caller });
  const ids = [task, ...others].map(({ id }) => id);
  const results = await world.call('land', { tasks: ids, withPredecessors: true, ...options }, caller.signal);
  if (await finish?.()) count(`while landing, ${interruption}`);

  for (let rounds = 0; rounds === 0 || tasks.some(({ view }) => view.phase === 'landing'); rounds++) {
    assert.ok(rounds < 50, 'A landing never ended.');
    await machine.pass(STEP_MS);
    await world.glance();
  }
  for (const { outcome, code, detail } of results ?? []) {
    note(detail);
    if (outcome !== 'landed') count(`not landed: ${code}`);
    assert.ok(interruption === 'git is killed' || !FAULTS.includes(code), detail);
  }
  oracle.verify();
  const arrived = landed().filter((each) => !before.includes(each));
  assert.ok(
    !oracle.baseMoved || arrived.length > 0,
    'Checkout: the base has moved, but no task is said to have landed.',
  );
  count(`landed: ${options.strategy}${options.push ? ', push' : ''}`, arrived.length);
}
