import { execFile, spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findCodeServer } from '../programs/code-server.js';

/** VS Code gives an extension 5 s to shut down. */
const STOP_GRACE_MS = 8000;

const offline = ['--disable-telemetry', '--disable-update-check', '--disable-proxy'];

/** Serves a profile on loopback, behind a new password. */
export async function startCodeServer({ profile, vsix, env, args = [] }) {
  const [program, ...entry] = await findCodeServer();
  const password = randomBytes(12).toString('hex');
  const config = join(profile.folder, 'code-server.yaml');
  // Given a plain password, code-server runs argon2 for every request. A random one needs no slow hash.
  const hash = createHash('sha256').update(password).digest('hex');
  writeFileSync(config, `bind-addr: 127.0.0.1:0\nauth: password\nhashed-password: "${hash}"\n`, { mode: 0o600 });
  const common = [...entry, '--config', config, ...profile.args];
  // VSCODE_CLI makes the editor keep this environment, as `code` does, where it would ask a login shell for one.
  const options = { env: { ...env, EXTENSIONS_GALLERY: '{}', VSCODE_CLI: '1' }, cwd: profile.folder };
  if (vsix) await promisify(execFile)(program, [...common, '--install-extension', vsix], options);

  const server = spawn(program, [...common, ...offline, '--disable-getting-started-override', ...args], {
    ...options,
    stdio: ['ignore', 'pipe', 'pipe'],
    // A group of its own, so that its extension hosts can be stopped with it.
    detached: true,
  });
  const kill = () => signalGroup(server, 'SIGKILL');
  const exited = once(server, 'exit');
  process.once('exit', kill);

  async function stop() {
    const timer = setTimeout(kill, STOP_GRACE_MS);
    signalGroup(server, 'SIGTERM');
    await exited;
    clearTimeout(timer);
    process.off('exit', kill);
    kill();
  }

  return { url: await addressOf(server), password, exited, stop };
}

function signalGroup({ pid }, signal) {
  try {
    process.kill(-pid, signal);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

function addressOf(server) {
  let output = '';
  return new Promise((resolve, reject) => {
    const read = (chunk) => {
      output = `${output}${chunk}`.slice(-4000);
      const address = /listening on (http:\/\/[\d.]+:\d+)\//.exec(output)?.[1];
      if (address) resolve(address);
    };
    server.stdout.on('data', read);
    server.stderr.on('data', read);
    server.once('exit', () => reject(new Error(`code-server ended before it listened:\n${output}`)));
  });
}
