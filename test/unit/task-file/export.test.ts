import assert from 'node:assert/strict';
import fc from 'fast-check';
import { exportTask } from '../../../src/core/task-file/export-task';
import { readTasks } from '../../../src/core/task-file/read-tasks';
import { readRepoConfig } from '../../../src/core/task-file/repo-config';
import { config, configText, context, everything, read, spec } from './samples';

describe('an exported task', () => {
  it('reads back to the same spec, whatever the defaults, and names variables without their values', () => {
    const defaults = 'defaults: {check: make, priority: low, respawn: overnight, continueOnFailure: false, model: m}';
    const withDefaults = readRepoConfig(`${configText}${defaults}`, 'config.yaml');
    const others = [
      'prompt: x',
      'prompt: x\nrespawn: overnight\nplans: ask\nschedule: in 90m',
      'prompt: x\nrespawn: on',
    ];
    for (const entry of [everything, ...others].flatMap((text) => read(text))) {
      for (const repoConfig of [config, withDefaults]) {
        const text = exportTask(entry.spec, entry.envNames, ['k3x9'], repoConfig);
        const [again] = read(text, { config: repoConfig, knownTask: () => true });
        assert.deepEqual(
          [again.spec, again.envNames, again.env, again.after],
          [entry.spec, entry.envNames, {}, ['k3x9']],
        );
      }
    }
  });

  it('keeps any prompt exactly', () => {
    const unit = fc.constantFrom(...'a1 \t\n\r#:-"\'\\!*&|>{[\u00a0\u2028\ufeff\x1b😀', '---', 'true', ' #1');
    const kept = fc.property(fc.string({ unit, maxLength: 30 }), (prompt) => {
      fc.pre(prompt.trim() !== '');
      const [{ spec: original }] = readTasks({ value: { prompt } }, context);
      assert.deepEqual(spec(exportTask(original, [], [])), original);
    });
    fc.assert(kept, { seed: 2, numRuns: 500 });
  });

  it('is short when the task is', () => {
    assert.equal(exportTask(spec('prompt: Fix it'), [], []), 'title: Fix it\nprompt: Fix it\nagent: claude\n');
  });
});
