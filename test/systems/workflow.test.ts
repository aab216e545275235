import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { findActionlint } from '../../scripts/programs/actionlint.js';
import { describeSystem } from './describe-system';

const program = await findActionlint().catch((error) => error);

describeSystem(
  'the GitHub Actions workflow',
  { needs: 'actionlint', probe: () => assert.ok(typeof program === 'string', program) },
  () => {
    it('passes actionlint', () => {
      const workflow = join(import.meta.dirname, '../../.github/workflows/test.yml');
      const { status, stdout, stderr } = spawnSync(program, [workflow], { encoding: 'utf8' });
      assert.equal(status, 0, stdout + stderr);
    });
  },
);
