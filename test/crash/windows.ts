import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { ClientStreams, createApi } from '../../src/api/client';
import { HELLO, PROTOCOL, VERSION } from '../../src/api/protocol';
import { openWire } from '../../src/api/wire';
import { builtCommand } from '../cli/drover';
import { cliEnvironment } from '../support/clis';
import { startModel } from '../support/model';
import { keepersOf, kill, processesWith } from '../support/processes';
import { repository, scratch } from '../support/scratch';
import { endSessions } from '../support/sessions';
import { until } from '../support/until';

/** Drover in processes that a test can kill. Each window is a `drover serve`, and the test is a client of them. */
export async function startWindows({ script, settings = {}, amend = (env) => env } = {}) {
  const [home, repo, model] = [scratch('drover'), repository(), await startModel(script)];
  const env = amend({ ...cliEnvironment(model, { trust: [repo] }), DROVER_HOME: home });
  const [command, client] = [builtCommand(), clientThatNeverHosts(home, env)];
  const drover = {
    ...{ home, repo, model, env, api: client.api },
    /** Oldest first, so the first is the host, or is about to be. */
    windows: [],
    events: [],
    /** What windows that stopped by themselves had to say. */
    crashes: [],

    open() {
      const window = spawn(process.execPath, [command, 'serve'], {
        cwd: repo,
        env,
        stdio: ['ignore', 'ignore', 'pipe'],
      });
      let said = '';
      window.stderr.setEncoding('utf8').on('data', (text) => (said += text));
      window.on('exit', (code) => window.killed || drover.crashes.push(`A window exited with ${code}: ${said}`));
      drover.windows.push(window);
      return window;
    },
    /** Ends the oldest window, and gives its exit code. */
    async closeHost(signal) {
      const window = drover.windows.shift();
      return window.kill(signal) ? (await once(window, 'exit'))[0] : window.exitCode;
    },
    keepers: () => keepersOf(home),
    /** Every process of every session. */
    workers: () => processesWith('environ', `DROVER_HOOK_SCRIPT=${home}/`),
    /** Kills every window, keeper and agent at once, and says how many that was. */
    async reboot() {
      const victims = [...drover.keepers(), ...drover.workers()];
      const closed = [...drover.windows].map(() => drover.closeHost('SIGKILL'));
      return victims.filter((pid) => kill(pid)).length + (await Promise.all(closed)).length;
    },
    loggedErrors: () =>
      readFileSync(join(home, 'drover.log'), 'utf8').match(/(?<=^\S+ \S+ )error .*(\n\s+at .*)*/gm) ?? [],

    add: async (value) => (await client.api.submit({ folder: repo, source: { value } }))[0].id,
    reach: (task, state) =>
      until(
        async () => `${state}:\n${(await drover.timeline(task)).join('\n')}`,
        async () => {
          const detail = await client.api.get({ task });
          return detail.state === state && detail;
        },
      ),
    timeline: async (task) => (await client.api.timeline({ task })).map(({ kind, text }) => `${kind}: ${text}`),
    async dispose() {
      client.close();
      while (drover.windows.length > 0) await drover.closeHost('SIGKILL');
      await endSessions(home);
      await model.close();
    },
  };
  drover.open();
  client.api.subscribe((event) => drover.events.push(event), 0);
  await client.api.configure({ settings: { keepAwake: false, ...settings } });
  return drover;
}

/** The product's own client takes over when the host goes. This one waits for the next window to do so. */
function clientThatNeverHosts(home, environment) {
  const streams = new ClientStreams(console);
  const folder = join(home, 'run');
  let [joining, socket, closed] = [undefined, undefined, false];

  async function attempt() {
    const terms = existsSync(folder) ? readdirSync(folder).map((name) => Number(name.replace('engine.', '')) || 0) : [];
    socket = connect(join(folder, `engine.${Math.max(0, ...terms)}`)).on('error', () => undefined);
    await once(socket, 'connect');
    const joined = openWire(socket);
    joined.rpc.listen();
    streams.attach(
      joined,
      await joined.rpc.sendRequest(HELLO, { protocol: PROTOCOL, version: VERSION, dispatch: false }),
    );
    joined.closed.addEventListener('abort', () => {
      joining = undefined;
      wire().catch(() => undefined);
    });
    return joined;
  }
  async function rejoin() {
    while (!closed) {
      const joined = await attempt().catch(() => setTimeout(20));
      if (joined) return joined;
    }
    throw new Error('The client has been closed.');
  }
  const wire = () => (joining ??= rejoin());

  return {
    api: createApi({ wire, streams, environment }),
    close() {
      closed = true;
      socket?.destroy();
    },
  };
}
