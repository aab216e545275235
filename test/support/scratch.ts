import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

// The temporary folder of macOS is too deep for the socket that VS Code makes in a profile.
const root = realpathSync.native(mkdtempSync(join(process.platform === 'darwin' ? '/tmp' : tmpdir(), 'drover-')));
process.on('exit', () => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));

/** A new empty folder, removed when this process ends. */
export const scratch = (name = 'dir') => mkdtempSync(join(root, `${name}-`));

/** The runner links here the programs that it has found or installed for the tests. */
const programs = join(import.meta.dirname, '../../.cache/bin');

/** What programs on Windows expect in place of HOME and /usr/bin. Git for Windows brings sh and its tools. */
function windowsVariables(home) {
  const { SystemRoot, ComSpec, PATHEXT, ProgramFiles } = process.env;
  const gitFolders = ['cmd', 'usr/bin'].map((folder) => join(ProgramFiles, 'Git', folder));
  const PATH = [dirname(process.execPath), programs, ...gitFolders, join(SystemRoot, 'System32')].join(';');
  const [APPDATA, LOCALAPPDATA] = ['Roaming', 'Local'].map((name) => join(home, 'AppData', name));
  for (const folder of [APPDATA, LOCALAPPDATA]) mkdirSync(folder, { recursive: true });
  return { PATH, SystemRoot, ComSpec, PATHEXT, USERPROFILE: home, APPDATA, LOCALAPPDATA, TEMP: root, TMP: root };
}

/** An environment built from nothing: system tools, this Node, a scratch home and a git identity. */
export function bareEnvironment(extra = {}) {
  const home = scratch('home');
  writeFileSync(
    join(home, '.gitconfig'),
    '[user]\n\tname = Test\n\temail = test@example.com\n[maintenance]\n\tauto = false\n',
  );
  const PATH = [dirname(process.execPath), programs, '/usr/bin', '/bin'].join(':');
  // Keeping the machine awake would otherwise talk to this machine's own system bus.
  const DBUS_SYSTEM_BUS_ADDRESS = `unix:path=${join(home, 'no-bus')}`;
  const env = { PATH, HOME: home, DBUS_SYSTEM_BUS_ADDRESS, LANG: 'C.UTF-8', TZ: 'UTC', GIT_CONFIG_NOSYSTEM: '1' };
  return { ...env, ...(process.platform === 'win32' && windowsVariables(home)), ...extra };
}

const gitEnvironment = bareEnvironment();

export const git = (cwd, ...args) =>
  execFileSync('git', args, { cwd, env: gitEnvironment, encoding: 'utf8', stdio: 'pipe' }).trimEnd();

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

export function commitFiles(folder, files, message = 'Change files') {
  writeFiles(folder, files);
  git(folder, 'add', '-A');
  git(folder, 'commit', '-qm', message);
  return git(folder, 'rev-parse', 'HEAD');
}

/** A repository with one commit. Its branch is `trunk`, so that nothing passes by assuming `main`. */
export function repository(files = { 'README.md': '# Sample\n' }) {
  const folder = scratch('repo');
  git(folder, 'init', '-qb', 'trunk');
  commitFiles(folder, files, 'Start');
  return folder;
}

/** The same environment on a machine that has no sandbox, whatever this one has. */
export function withoutSandbox(env) {
  const folder = scratch('bin');
  writeFileSync(
    join(folder, 'bwrap'),
    '#!/bin/sh\necho "bwrap: No permissions to create a new namespace" >&2\nexit 1\n',
    { mode: 0o755 },
  );
  return { ...env, PATH: `${folder}:${env.PATH}` };
}
