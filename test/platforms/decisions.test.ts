import assert from 'node:assert/strict';
import { environmentFor } from '../../src/base/environment';
import { launcherFor } from '../../src/editor/commands/launcher';
import { shellFor } from '../../src/engine/sessions/commands';
import { needsCopy } from '../../src/keeper/client/editor-copy';
import { argumentsFor, hookCommandFor, refusalOf, sessionEnvironment } from '../../src/keeper/platform';
import { stagesFor } from '../../src/processes/end-tree';
import { placesToLook } from '../../src/processes/find-program';
import { whenReleased } from '../../src/processes/held-files';
import { signalTarget } from '../../src/processes/process-table';
import { deleteCommandOn } from '../../src/processes/trash';
import { copyOptionsOn } from '../../src/store/copying';

const UNIX = ['linux', 'darwin'];
const ALL = [...UNIX, 'win32'];
const r = String.raw;

describe('what differs between Linux, macOS and Windows', () => {
  it('never signals the caller or every process, and signals a group only where there are groups', () => {
    for (const platform of ALL) {
      for (const pid of [0, -0, 1, -1, NaN, 2.5, undefined]) assert.equal(signalTarget(platform, pid), undefined);
      assert.equal(signalTarget(platform, 42), 42);
    }
    assert.deepEqual(
      ALL.map((platform) => signalTarget(platform, -42)),
      [-42, -42, 42],
    );
  });

  it('asks a tree to end before killing it, where the system can ask', () => {
    const signals = (platform) => stagesFor(platform).map(({ signal }) => signal);
    for (const platform of UNIX) assert.deepEqual(signals(platform), ['SIGTERM', 'SIGHUP', 'SIGKILL']);
    assert.deepEqual(signals('win32'), ['SIGKILL']);
  });

  it('gives a locale on macOS alone, and only where the user has none', () => {
    assert.deepEqual(
      ALL.map((platform) => environmentFor(platform, {}).LANG),
      [undefined, 'en_US.UTF-8', undefined],
    );
    for (const own of [{ LANG: 'de_DE.UTF-8' }, { LC_ALL: 'C' }, { LC_CTYPE: 'UTF-8' }])
      assert.deepEqual(environmentFor('darwin', own), own);
    assert.equal(sessionEnvironment('darwin', { LANG: '' }, '/Users/ann/.drover').LANG, 'en_US.UTF-8');
  });

  it("lets a task's PATH replace the submitter's Path on Windows alone", () => {
    const env = { Path: 'submitted', LANG: 'C', PATH: 'own' };
    for (const platform of UNIX) assert.deepEqual(environmentFor(platform, env), env);
    assert.deepEqual(environmentFor('win32', env), { PATH: 'own', LANG: 'C' });
  });

  it('keeps the hook command that Codex has been told to trust on Linux and macOS', () => {
    for (const platform of UNIX) {
      assert.equal(hookCommandFor(platform, '/home/ann/.drover'), '/home/ann/.drover/hooks/hook');
      assert.equal(hookCommandFor(platform, "/Zoë O'B/.drover"), r`'/Zoë O'\''B/.drover/hooks/hook'`);
      assert.equal(sessionEnvironment(platform, { PATH: '/bin' }, "/Zoë O'B/.drover").PATH, '/bin');
    }
  });

  it('has a hook command without quotes on Windows, which is on PATH if its path would need them', () => {
    const plain = r`C:\Users\ann\.drover`;
    assert.equal(hookCommandFor('win32', plain), 'C:/Users/ann/.drover/hooks/drover-hook.cmd');
    assert.deepEqual(sessionEnvironment('win32', { PATH: r`C:\bin` }, plain), { PATH: r`C:\bin` });
    for (const home of [r`C:\Users\Ann Lee`, r`C:\Users\Zoë`, r`C:\Users\O'Brien`, r`D:\R&D`, r`D:\$x`]) {
      assert.equal(hookCommandFor('win32', home), 'drover-hook.cmd');
      assert.deepEqual(sessionEnvironment('win32', { PATH: r`C:\bin` }, home), { Path: `C:\\bin;${home}\\hooks` });
    }
  });

  it('looks for a program only in the absolute folders of PATH', () => {
    for (const platform of UNIX) {
      assert.deepEqual(placesToLook(platform, 'x', { PATH: '/a::.:bin:/b', Path: '/c' }), ['/a/x', '/b/x']);
      assert.deepEqual(placesToLook(platform, 'x', {}), ['/usr/bin/x', '/bin/x']);
    }
    assert.deepEqual(placesToLook('win32', 'x', { path: r`C:\a;;.;"D:\b c"` }), [r`C:\a\x`, r`D:\b c\x`]);
  });

  it("gives a command to the system's shell as it was written", () => {
    const started = (platform, line) => {
      const { command, args } = shellFor(platform, line, { COMSPEC: r`C:\Windows\CMD.EXE`, SHELL: '/bin/fish' });
      return refusalOf(platform, command, args) ?? [command, argumentsFor(platform, command, args)];
    };
    for (const platform of UNIX) {
      assert.deepEqual(started(platform, 'a "b"\nc'), ['/bin/sh', ['-c', 'a "b"\nc']]);
      assert.deepEqual(started(platform, undefined), ['/bin/fish', []]);
    }
    assert.deepEqual(started('win32', 'a "b c"\r\n'), [r`C:\Windows\CMD.EXE`, '/d /s /c "a "b c""']);
    assert.deepEqual(started('win32', undefined), [r`C:\Windows\CMD.EXE`, '']);
    assert.match(started('win32', 'a\nb'), /only the first line/);
  });

  it("quotes a program's arguments on Windows alone", () => {
    const args = ['', r`C:\a`, '"a" or "b"', 'C:\\b c\\', r`\"`, '/c', 'a\nb'];
    for (const platform of UNIX) assert.deepEqual(argumentsFor(platform, 'node', args), args);
    assert.equal(argumentsFor('win32', 'node.exe', args), r`"" C:\a "\"a\" or \"b\"" "C:\b c\\" "\\\"" /c ` + '"a\nb"');
  });

  it("copies the editor's program on Windows alone, and never Node's", () => {
    assert.deepEqual(
      ALL.map((platform) => needsCopy({ platform, versions: { electron: '39' } })),
      [false, false, true],
    );
    assert.equal(needsCopy({ platform: 'win32', versions: {} }), false);
  });

  it('waits for a held file on Windows alone', async () => {
    const failing =
      (...codes) =>
      async () => {
        if (codes.length > 0) throw Object.assign(new Error('refused'), { code: codes.shift() });
      };
    await whenReleased(failing('EPERM', 'EBUSY', 'EACCES'), 'win32');
    await assert.rejects(whenReleased(failing('ENOENT'), 'win32'), { code: 'ENOENT' });
    for (const platform of UNIX) await assert.rejects(whenReleased(failing('EPERM'), platform), { code: 'EPERM' });
  });

  it('writes a shell script as the launcher on Linux and macOS', () => {
    for (const platform of UNIX) {
      const { path, text } = launcherFor({ platform, execPath: '/My Code', env: {} }, '/ann', "/it's/main.cjs");
      assert.equal(path, '/ann/.local/bin/drover');
      assert.ok(text.endsWith(`ELECTRON_RUN_AS_NODE=1 exec '/My Code' '/it'\\''s/main.cjs' "$@"\n`), text);
    }
  });

  it('writes drover.cmd in ASCII where it can, and otherwise has one line read as UTF-8', () => {
    const env = { USERPROFILE: r`C:\Users\Zoë`, LOCALAPPDATA: r`C:\Users\Zoë\AppData\Local` };
    const launcher = (execPath) => launcherFor({ platform: 'win32', execPath, env }, '', r`c:\Users\Zoë\100%\main.cjs`);
    const { path, text } = launcher(r`C:\Users\Zoë\AppData\Local\Code.exe`);
    assert.equal(path, r`C:\Users\Zoë\AppData\Local\Microsoft\WindowsApps\drover.cmd`);
    assert.match(text, /^[ -~\r\n]+$/);
    assert.ok(text.includes(r`"%LOCALAPPDATA%\Code.exe" "%USERPROFILE%\100%%\main.cjs" %*`), text);
    assert.match(
      launcher(r`D:\软件\Code.exe`).text,
      /^[ -~\r\n]+\nchcp 65001 .*\r\nchcp %\w+% .* & "D:\\软件\\Code.exe" /,
    );
  });
});

describe('large folders', () => {
  const systems = ['linux', 'darwin', 'win32'];

  it('are cloned by cp where there is one, and never hard-linked', () => {
    assert.deepEqual(systems.map(copyOptionsOn), [['-a', '--reflink=auto'], ['-Rpc'], undefined]);
  });

  it('are deleted by a program that follows no link', () => {
    const commands = systems.map((system) => deleteCommandOn(system, 'a').flat().join(' '));
    assert.deepEqual(commands, ['rm -rf -- a', 'rm -rf -- a', 'cmd.exe /d /c rmdir /s /q a']);
  });
});
