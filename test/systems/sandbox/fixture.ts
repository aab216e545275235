import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { bubblewrap, withBubblewrap } from '../../support/bubblewrap';
import { useDrover } from '../../support/engine';
import { describeSystem } from '../describe-system';

const namespaces = {
  needs: 'Linux, and the right to make user namespaces',
  probe: () => execFileSync(bubblewrap, ['--unshare-all', '--ro-bind', '/', '/', 'true'], { stdio: 'pipe' }),
};

/** `suite` is given a `startDrover` that has bubblewrap, and `serve` and `serveProxy`, which start a server for one test. */
export function describeSandbox(title, suite) {
  describeSystem(title, namespaces, function () {
    this.timeout(180_000);
    const start = useDrover();
    const servers = [];
    afterEach(() => servers.splice(0).forEach((server) => server.close().closeAllConnections()));

    /** Listens on loopback, or on a unix socket. `visits` counts connections, and not only requests. */
    async function serve(path = undefined) {
      const server = createServer((_request, response) => response.end('served'));
      const found = { visits: 0, port: 0, path };
      servers.push(server.on('connection', () => found.visits++));
      await once(path ? server.listen(path) : server.listen(0, '127.0.0.1'), 'listening');
      return Object.assign(found, { port: server.address().port });
    }

    /** A company's proxy, which wants the login in its `url`, and answers for every host itself from `files`. */
    async function serveProxy(files = {}) {
      const [asked, login] = [[], `Basic ${btoa('me:p@ss')}`];
      const isKnown = ({ method, url, headers }) =>
        asked.push(`${method} ${url}`) && headers['proxy-authorization'] === login;
      const server = createServer((request, response) => {
        const file = files[request.url];
        response.writeHead(!isKnown(request) ? 407 : file ? 200 : 404).end(file);
      }).on('connect', (request, socket) => {
        if (!isKnown(request)) return socket.end('HTTP/1.1 407 Log in\r\n\r\n');
        socket.write('HTTP/1.1 200 OK\r\n\r\n');
        socket.on('error', () => {}).once('data', () => socket.end('HTTP/1.1 200 OK\r\n\r\ntunnelled'));
      });
      servers.push(server);
      await once(server.listen(0, '127.0.0.1'), 'listening');
      return { asked, url: `http://me:p%40ss@127.0.0.1:${server.address().port}` };
    }

    suite({
      serve,
      serveProxy,
      start: ({ env, ...options } = {}) =>
        start({ ...options, env: (usual) => ({ ...withBubblewrap(usual), ...env }) }),
    });
  });
}

/** A sandboxed task that runs these commands, and stops at the first that fails. */
export const commands = (run, fields = {}) => ({
  sandbox: true,
  continueOnFailure: false,
  steps: [run].flat().map((run) => ({ run })),
  ...fields,
});

/** Every file and link under a folder, with what it holds. */
export const contentsOf = (folder, keep = Boolean) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true })
      .filter(keep)
      .flatMap((name) => {
        const [path, stats] = [join(folder, name), lstatSync(join(folder, name))];
        if (stats.isSymbolicLink()) return [[name, readlinkSync(path)]];
        return stats.isFile() ? [[name, readFileSync(path, 'latin1')]] : [];
      }),
  );

/** A script that tries each command, and prints `NAME: yes` or `NAME: no`. */
export const trials = (commands) =>
  Object.entries(commands)
    .map(
      ([name, command]) => `if (${command}) > /dev/null 2>&1; then echo "${name}: yes"; else echo "${name}: no"; fi\n`,
    )
    .join('');

const outcomesIn = (output) =>
  Object.fromEntries([...output.matchAll(/^(.+): (yes|no)\r?$/gm)].map(([, name, word]) => [name, word === 'yes']));

export function assertOutcomes(output, works, fails, who = '') {
  const expected = [
    ...Object.keys(works).map((name) => [name, true]),
    ...Object.keys(fails).map((name) => [name, false]),
  ];
  assert.deepEqual({ who, ...outcomesIn(output) }, { who, ...Object.fromEntries(expected) });
}
