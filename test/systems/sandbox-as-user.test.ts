import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { withBubblewrap } from '../support/bubblewrap';
import { keeperDist } from '../support/sessions';
import { describeSystem } from './describe-system';

const NOBODY = 65534;
const asNobody = {
  uid: NOBODY,
  gid: NOBODY,
  cwd: join(import.meta.dirname, '../..'),
  env: withBubblewrap({ PATH: '/usr/bin:/bin' }),
};

const anotherUser = {
  needs: 'root, to become an ordinary user who may read this clone and make user namespaces',
  probe: () =>
    execFileSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', process.execPath, '--check', 'scripts/test.js'], {
      ...asNobody,
      stdio: 'pipe',
    }),
};

describeSystem('the sandbox, for an ordinary user', anotherUser, () => {
  it('passes the tests of its table, and those of git', async () => {
    keeperDist();
    const files = ['table', 'git'].map((name) => `test/systems/sandbox-${name}.test.ts`);
    const args = ['--import=tsx/esm', 'node_modules/mocha/lib/cli/cli.js', '--fail-zero', '--forbid-pending', ...files];
    const child = spawn(process.execPath, args, { ...asNobody, stdio: ['ignore', 'pipe', 'inherit'] });
    const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'exit')]);
    assert.equal(code, 0, output);
  }).timeout(900_000);
});
