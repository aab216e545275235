import assert from 'node:assert/strict';
import { test } from 'node:test';
import { add, search } from '../src/notes.js';

test('finds the notes that hold a word', () => {
  const notes = add(add([], 'mend the gate'), 'count the sheep');
  assert.deepEqual(search(notes, 'gate'), [{ id: 1, text: 'mend the gate' }]);
});
