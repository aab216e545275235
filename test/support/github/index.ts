// A stand-in for GitHub that the real gh talks to over a unix socket, and that git reaches by its usual SSH address.
import { once } from 'node:events';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { git, scratch, writeFiles } from '../scratch';
import { rootOf } from './graph';
import { HostedRepository } from './repository';
import { runQuery } from './schema';

export const TOKEN = 'made-up-token';
export const POINTS_AN_HOUR = 5000;

/** As the runner writes it: with times, colours, and its own steps before and after. */
const jobLog = ({ log }) =>
  [
    ...['##[group]Run actions/checkout', 'Fetching the repository', '##[endgroup]'],
    ...['##[group]Run npm test', '##[endgroup]', ...log.split('\n').map((line) => `\x1b[31m${line}\x1b[0m`)],
    ...['##[error]Process completed with exit code 1.', 'Post job cleanup.'],
  ]
    .map((line) => `2030-01-01T00:00:00.0000000Z ${line}\n`)
    .join('');

/** `gh` is the program to put on PATH. Any `host` but github.com is an enterprise's. */
export async function startGitHub({ gh, host = 'github.com' }) {
  const folder = scratch('hub');
  const socket = join(folder, 'socket');
  const repos: HostedRepository[] = [];
  const hooks = new Map();

  async function answer({ url, headers }, raw) {
    const job = /\/jobs\/(\d+)\/logs$/.exec(url)?.[1];
    const stored = /^\/stored\/(\d+)$/.exec(url)?.[1];
    const checks = repos.flatMap((repo) => [...repo.checks.values()].flat());
    if (stored) return { name: 'stored log', body: jobLog(checks.find(({ id }) => id === Number(stored))) };
    if (hub.refusal) return { name: 'refused', ...hub.refusal };
    if (headers.authorization?.split(' ')[1] !== TOKEN)
      return { name: 'refused', status: 401, body: { message: 'Bad credentials' } };
    if (job) return { name: 'log', status: 302, headers: { location: `https://logs.test/stored/${job}` }, body: '' };
    if (url.endsWith('/meta')) return { name: 'meta', body: { installed_version: '3.17.0' } };
    if (!url.endsWith('/graphql')) return { name: url, status: 404, body: { message: 'Not Found' } };

    const request = JSON.parse(raw);
    const name = /(?:query|mutation) (\w+)/.exec(request.query)?.[1];
    for (const repo of repos) repo.forgetBranches();
    const { invalid, answer, points } = await runQuery(request, rootOf(repos));
    if (invalid) hub.invalid.push(`${name}: ${invalid.join(' ')}`);
    return { name, points, body: answer ?? { errors: invalid.map((message) => ({ message })) } };
  }

  const server = createServer(async (incoming, outgoing) => {
    const raw = await text(incoming).catch(() => undefined);
    if (raw === undefined) return;
    const { name, points = 0, status = 200, headers, body } = await answer(incoming, raw);
    hub.requests.push({ name, points, host: incoming.headers.host, path: incoming.url });
    const hook = hooks.get(name);
    hooks.delete(name);
    await hook?.();
    const isText = typeof body === 'string';
    outgoing.writeHead(status, { 'content-type': isText ? 'text/plain' : 'application/json', ...headers });
    outgoing.end(isText ? body : JSON.stringify(body));
  });

  writeFiles(folder, { 'gh/config.yml': `version: "1"\nhttp_unix_socket: ${socket}\n` });
  // In place of ssh, it runs git's side of the connection here.
  const ssh = join(folder, 'ssh');
  const clean = 'env -u GIT_DIR -u GIT_WORK_TREE';
  writeFileSync(ssh, `#!/bin/sh\nfor last; do :; done\ncd '${folder}' && exec ${clean} sh -c "git \${last#git-}"\n`, {
    mode: 0o755,
  });
  mkdirSync(join(folder, 'bin'));
  symlinkSync(gh, join(folder, 'bin/gh'));

  const hub = {
    /** Each as `{name, points, host, path}`, where `name` is the operation's. */
    requests: [],
    /** The queries that GitHub's schema or its limits refuse. `close` fails if there are any. */
    invalid: [],
    /** While this is set, every request gets its `status`, `headers` and `body`. */
    refusal: undefined,
    count: (name) => hub.requests.filter((request) => request.name === name).length,
    /** Runs `hook` once, when such a request has had its effect and before it is answered. */
    after: (name, hook) => hooks.set(name, hook),

    /** Adds gh and its made-up login to an environment that was built from nothing. */
    withGh: (env) => ({
      ...env,
      PATH: `${join(folder, 'bin')}:${env.PATH}`,
      GH_CONFIG_DIR: join(folder, 'gh'),
      GH_TELEMETRY: 'false',
      GH_NO_UPDATE_NOTIFIER: '1',
      ...(host === 'github.com' ? { GH_TOKEN: TOKEN } : { GH_HOST: host, GH_ENTERPRISE_TOKEN: TOKEN }),
    }),

    /** Hosts a checkout's branch under `owner`, and makes that a remote, which the branch then tracks. */
    host(checkout, { owner = 'farm', name = 'barn', remote = 'origin' } = {}) {
      const branch = git(checkout, 'branch', '--show-current');
      const repo = new HostedRepository(folder, host, owner, name, branch);
      git(checkout, 'config', 'core.sshCommand', ssh);
      git(checkout, 'config', 'ssh.variant', 'simple');
      git(checkout, 'remote', 'add', remote, repo.remoteUrl);
      git(checkout, 'push', '-qu', remote, branch);
      return repos[repos.push(repo) - 1];
    },

    connect: () => once(server.listen(socket), 'listening'),
    async disconnect() {
      const closed = server.listening && once(server, 'close');
      server.close().closeAllConnections();
      await closed;
    },
    async dispose() {
      await hub.disconnect();
      if (hub.invalid.length > 0) throw new Error(`GitHub would refuse these queries:\n${hub.invalid.join('\n')}`);
    },
  };
  await hub.connect();
  return hub;
}
