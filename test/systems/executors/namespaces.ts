// A far side is a process tree in namespaces of its own. Ending its first process ends all of it.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { until } from '../../support/until';

export const SYSTEM_PATH = '/usr/sbin:/usr/bin:/sbin:/bin';
const MODEL_PORT = 8000;

export const asRoot = {
  needs: 'Linux, and root with the right to make namespaces',
  probe: () => execFileSync('unshare', ['--net', '--mount', '--pid', '--fork', 'true'], { stdio: 'pipe' }),
};

const textOf = (path) => {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
};

function threadsOf(pid) {
  try {
    return readdirSync(`/proc/${pid}/task`);
  } catch {
    return [];
  }
}

const childrenOf = (pid) =>
  threadsOf(pid)
    .flatMap((thread) => textOf(`/proc/${pid}/task/${thread}/children`).match(/\d+/g) ?? [])
    .map(Number);
const descendantsOf = (pid) => childrenOf(pid).flatMap((child) => [child, ...descendantsOf(child)]);
const described = (pid) => ({ pid, command: textOf(`/proc/${pid}/cmdline`).replaceAll('\0', ' ').trim() });

/** The `ssh` and `kubectl exec` processes that an engine in that process has started. */
export const linksOf = (pid = process.pid) =>
  childrenOf(pid)
    .map(described)
    .filter(({ command }) => / -- \S+ sh$| exec -i /.test(command));

export function kill(pid, signal = 'SIGKILL') {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

export const writeScript = (path, text) => writeFileSync(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });

/** Runs a shell script as the first process of new namespaces. `before` is run outside them, by the same process. */
export async function startNamespaces({ folder, script, env, kinds = [], before = '' }) {
  const log = join(folder, 'log');
  const flags = ['net', 'mount', 'pid', ...kinds, 'fork', 'kill-child', 'mount-proc'].map((flag) => `--${flag}`);
  const output = openSync(log, 'a');
  // The shell reaps orphans until its input ends, so all of it goes if this process is killed.
  const inner = `set -e; exec 3<&0\n${script}\nread _ <&3 & wait $!`;
  const outer = `set -e\n${before}\nexec unshare ${flags.join(' ')} sh -c "$0"`;
  const child = spawn('sh', ['-c', outer, inner], { cwd: folder, env, stdio: ['pipe', output, output] });
  const ended = once(child, 'exit');
  const isInside = (pid) => readlinkSync(`/proc/${pid}/ns/pid`) !== readlinkSync('/proc/self/ns/pid');
  const pid = await until(
    () => `namespaces\n${textOf(log)}`,
    () => childrenOf(child.pid).find((each) => textOf(`/proc/${each}/cmdline`).includes('read _') && isInside(each)),
  );
  const processes = () =>
    descendantsOf(pid)
      .map(described)
      .filter(({ command }) => command && !command.includes('read _'));

  const closers = [];
  return {
    pid,
    processes,
    log: () => textOf(log).slice(-4000),
    inNetwork: (command, ...args) => promisify(execFile)('nsenter', ['-t', `${pid}`, '-n', command, ...args], { env }),

    /** Has an address in there lead to the scripted model that `current` gives. */
    async relayModel(host, current) {
      const path = join(folder, 'model.sock');
      const server = createServer((near) => joined(near, connect(Number(new URL(current().url).port), '127.0.0.1')));
      await once(server.listen(path), 'listening');
      const code = `const joined = ${joined};
        net.createServer((far) => joined(far, net.connect(process.argv[1]))).listen(${MODEL_PORT}, '${host}', () => console.log());
        process.stdin.on('end', () => process.exit()).resume();`;
      const relay = spawn('nsenter', ['-t', `${pid}`, '-n', process.execPath, '-e', code, path], { env });
      await once(relay.stdout, 'data');
      closers.push(() => (server.close(), relay.kill()));
      return `http://${host}:${MODEL_PORT}`;
    },

    async stop() {
      for (const close of closers) close();
      kill(pid);
      await ended;
    },
  };
}

function joined(one, other) {
  one.on('error', () => other.destroy()).pipe(other);
  other.on('error', () => one.destroy()).pipe(one);
}
