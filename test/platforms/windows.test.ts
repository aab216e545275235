import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { launcherFor } from '../../src/editor/commands/launcher';
import { filesForOutput } from '../../src/git/spawn';
import { moveOffEditor, stopServing } from '../../src/host/background';
import { connect } from '../../src/host/connect';
import { thisInstallation } from '../../src/host/installations';
import { windowsProgram } from '../../src/processes/find-program';
import { identify, sendSignal } from '../../src/processes/process-table';
import { runProgram } from '../../src/processes/run-program';
import { quiet } from '../support/logger';
import { scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { awkwardFolder, dist, env, exists, shellSessions } from './fixture';

/** Runs `work` as if in an editor, for whose program a copy of Node stands in. */
async function inEditor(work) {
  const [node, editor] = [process.execPath, join(scratch('editor'), 'Code.exe')];
  writeFiles(dirname(editor), { '0123456789/icudtl.dat': 'data' });
  copyFileSync(node, editor);
  process.execPath = editor;
  process.versions.electron = '39.0.0';
  try {
    await work(editor);
  } finally {
    process.execPath = node;
    delete process.versions.electron;
  }
}

if (process.platform === 'win32')
  describe('Windows', () => {
    it('knows no process 0, and does not end itself with a signal to it', async () => {
      sendSignal(0, 'SIGKILL');
      assert.equal(await identify(0), undefined);
      assert.equal((await identify(process.pid)).pid, process.pid);
    });

    it('refuses a command of several lines, of which cmd.exe would run one', async () => {
      const { start, dispose } = await shellSessions();
      await assert.rejects(start('exit 0\nexit 1').finally(dispose), {
        code: 'session_not_started',
        message: /first line/,
      });
    });

    it("takes a program from PATH, not from the repository, and gets what it prints, as for git's calls", async () => {
      const command = { command: 'node', args: ['-p', '6 * 7'], cwd: scratch(), env };
      writeFiles(command.cwd, { 'node.exe': 'not a program', 'absent.exe': 'not a program' });
      assert.equal((await runProgram({ ...command, timeoutMs: 30_000 })).stdout, '42\n');
      await assert.rejects(runProgram({ ...command, command: 'absent', timeoutMs: 30_000 }), { code: 'ENOENT' });

      const started = (await filesForOutput())(command);
      await once(started.child, 'exit');
      assert.equal(String((await started.output()).stdout), '42\n');
    });

    it("keeps a background server through the removal of the editor's program", () =>
      inEditor(async (editor) => {
        const home = awkwardFolder();
        const environment = { ...env, USERPROFILE: home, DROVER_HOME: home };
        assert.ok(await moveOffEditor({ home, installation: thisInstallation(dist), environment, mode: 'always' }));
        const connection = await connect({ dist, environment, logger: quiet, dispatch: false });
        try {
          const { pid } = await until('the server', async () => (await connection.api.queue()).dispatchers[0]);
          rmSync(editor);
          assert.match(await stopServing(connection.api), /^Stopped/);
          await until('the server to go', () => !exists(pid));
        } finally {
          await connection.close();
        }
      }));

    it("keeps a session and its hooks through the removal of the editor's program", () =>
      inEditor(async (editor) => {
        const machine = await shellSessions();
        try {
          const wait = `setInterval(() => require('fs').existsSync('go') && process.exit(), 20)`;
          const session = await machine.start(`node wait.js && ${machine.sessions.hookCommand} note test < body`, {
            'wait.js': wait,
            body: '{}',
          });
          const { keeper } = await session.record('keeper.json');
          assert.ok(existsSync(join(dirname(keeper.script), '0123456789/icudtl.dat')));
          // Windows refuses this while any process runs the program.
          assert.throws(() => rmSync(join(dirname(keeper.script), 'drover-keeper.exe')), { code: /EPERM|EBUSY/ });
          rmSync(editor);

          writeFiles(session.cwd, { go: '' });
          assert.deepEqual((await session.entry('hook')).body, {});
          assert.deepEqual(await session.exit(), { cause: 'exited', code: 0 });
        } finally {
          await machine.dispose();
        }
      }));

    for (const [where, profileOf] of [
      ["in the user's profile", (folder) => folder],
      ['outside the profile', () => scratch()],
    ]) {
      it(`runs drover.cmd for an extension ${where}, in a folder that is not ASCII`, () => {
        const folder = awkwardFolder();
        const profile = { USERPROFILE: profileOf(folder), LOCALAPPDATA: scratch() };
        const editor = { platform: 'win32', execPath: process.execPath, env: profile };
        const { path, text } = launcherFor(editor, profile.USERPROFILE, join(folder, 'main.js'));
        const main = `console.log(process.argv[2], require('fs').readFileSync(0, 'utf8')); process.exitCode = 4;`;
        writeFiles(folder, { 'main.js': main });
        writeFiles(dirname(path), { [basename(path)]: text });
        const { status, stdout, stderr } = spawnSync(windowsProgram('cmd.exe'), ['/d', '/c', 'drover', 'two words'], {
          cwd: dirname(path),
          env: { ...env, ...profile },
          input: 'input',
          encoding: 'utf8',
        });
        assert.deepEqual({ status, stdout, stderr }, { status: 4, stdout: 'two words input\n', stderr: '' });
      });
    }
  });
