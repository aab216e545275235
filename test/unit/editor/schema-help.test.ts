import assert from 'node:assert/strict';
import { jsonSchemas } from '../../../src/core/task-file/json-schema';
import { fieldsAt, keysAbove, valuesAt } from '../../../src/editor/task-files/schema-help';

const { task, config } = jsonSchemas();
const keys = (text) => keysAbove(text.split('\n'));

describe('completion in a task file', () => {
  it('finds the enclosing keys by indentation', () => {
    assert.deepEqual(keys('tasks:\n  - id: a\n\n    retry: # twice\n      att'), ['tasks', 'retry']);
    assert.deepEqual(keys('tasks:\n- id: a\n- '), ['tasks']);
    assert.deepEqual(keys('defaults:\n  agent: codex\nta'), []);
  });

  it('offers nothing inside a prompt', () => {
    assert.equal(keys('prompt: |\n  First line\n  se'), undefined);
  });

  it('offers the fields and values of that place', () => {
    assert.deepEqual([...fieldsAt(task, ['tasks', 'retry']).keys()], ['attempts', 'delay', 'backoff']);
    assert.match(fieldsAt(task, ['tasks', 'steps']).get('run'), /shell command/);
    assert.ok(fieldsAt(config, ['mcpServers', 'tracker']).has('command'));
    assert.deepEqual(valuesAt(task, ['defaults', 'priority']), ['low', 'normal', 'high', 'urgent']);
  });
});
