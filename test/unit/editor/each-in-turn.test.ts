import assert from 'node:assert/strict';
import { DroverError } from '../../../src/base/errors';
import { eachInTurn } from '../../../src/editor/commands/each-in-turn';

/** Runs a task for each entry, which fails with that code if it is one. */
async function outcome(...codes) {
  let tried = 0;
  const error = await eachInTurn(
    codes.map((_, id) => ({ id })),
    async (id) => {
      tried += 1;
      if (codes[id]) throw new DroverError(codes[id], `Not ${id}.`);
    },
  ).catch((error) => error);
  return [tried, error?.code, error?.message];
}

describe('a command on several tasks', () => {
  it('goes on past a refusal, and then tells it as it was', async () =>
    assert.deepEqual(await outcome('wrong_state', null), [2, 'wrong_state', 'Not 0.']));

  it('tells several refusals as one', async () =>
    assert.deepEqual(await outcome('wrong_state', null, 'in_place'), [
      3,
      'several_refused',
      '2 of 3 tasks refused. Not 0. Not 2.',
    ]));

  it('stops at a cancel, which is no refusal', async () => {
    assert.deepEqual(await outcome(null, 'cancelled', null), [2, undefined, undefined]);
    assert.deepEqual(await outcome('wrong_state', 'cancelled', 'cancelled'), [2, 'wrong_state', 'Not 0.']);
  });
});
