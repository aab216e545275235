import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { installRuntime, lastingNode } from '../../src/keeper/client/runtime';
import { scratch, writeFiles } from '../support/scratch';

/** A package with no modes, as one that was made on Windows is. */
function distFor({ platform, arch }) {
  const dist = scratch('dist');
  const pty = ['package.json', 'lib/index.js', `prebuilds/${platform}-${arch}/spawn-helper`];
  const names = ['keeper.cjs', 'hook.cjs', 'acp.cjs', ...pty.map((name) => `node-pty/${name}`)];
  writeFiles(dist, Object.fromEntries(names.map((name) => [name, ''])));
  return dist;
}

describe('the copy of what keepers run', () => {
  // Windows has no run bit to look at.
  if (process.platform !== 'win32')
    it("makes macOS's spawn-helper runnable", async () => {
      const host = { platform: 'darwin', arch: 'arm64', execPath: '/Code', versions: { electron: '39' } };
      const { folder, node } = await installRuntime(scratch(), distFor(host), host);
      assert.equal(
        statSync(join(folder, 'node_modules/node-pty/prebuilds/darwin-arm64/spawn-helper')).mode & 0o777,
        0o755,
      );
      assert.equal(node, '/Code');
    });

  it("uses the editor's own program if its copy cannot run, and is made anew for each version of the editor", async () => {
    const [home, installed] = [scratch(), scratch()];
    writeFiles(installed, { 'Code.exe': 'not a program' });
    const host = { platform: 'win32', arch: 'x64', execPath: join(installed, 'Code.exe') };
    const install = (electron) => installRuntime(home, distFor(host), { ...host, versions: { electron } });
    const [old, updated] = [await install('38'), await install('39')];
    assert.equal(updated.node, host.execPath);
    assert.notEqual(updated.folder, old.folder);
  });

  it('leaves a server where it is on Linux and macOS, on Node, and on the copy', async () => {
    const electron = { electron: '39' };
    for (const [platform, execPath, versions] of [
      ['linux', '/code', electron],
      ['darwin', '/Code', electron],
      ['win32', 'C:/node.exe', {}],
      ['win32', 'C:/runtime/drover-keeper.exe', electron],
    ])
      assert.equal(await lastingNode(scratch(), scratch(), { platform, arch: 'x64', execPath, versions }), execPath);
  });
});
