// Starts and stops `drover serve` in the background, for the command and the editor alike.
import { spawn, type ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Api } from '../api/api';
import { DroverError } from '../base/errors';
import { dispatcherName, isServer, type DispatcherView } from '../core/scheduling/dispatchers';
import { lastingNode } from '../keeper/client/runtime';
import { usersEnvironment } from './connect';
import { commandOf, type Installation } from './installations';

/** A start or a hand-over takes a second or two, and longer on a busy machine. */
const WAIT_MS = 45_000;
const LOOK_MS = 50;

/** `always` stays up. `afterClose` stands in for a window that has closed, until the queue is empty or one is back. */
export const backgroundModes = ['always', 'untilEmpty', 'afterClose'] as const;
export type BackgroundMode = (typeof backgroundModes)[number];

interface Start {
  readonly home: string;
  readonly installation: Installation;
  readonly environment: NodeJS.ProcessEnv;
  readonly mode: BackgroundMode;
}

/** The process outlives this one. What it has to say goes to its log. */
export function spawnServer({ home, installation, environment, mode }: Start): ChildProcess {
  const child = spawn(installation.node, [commandOf(installation), 'serve', '--in-background', mode], {
    cwd: home,
    env: { ...usersEnvironment(environment), DROVER_HOME: home, ELECTRON_RUN_AS_NODE: '1' },
    detached: true,
    stdio: 'ignore',
    windowsHide: true,
  });
  // It then has an exit code, for whoever is still there to look.
  child.on('error', () => undefined).unref();
  return child;
}

/** This process's own installation, on a program that an update of the editor does not end. */
async function lasting({ home, installation }: Start): Promise<Installation> {
  return { ...installation, node: await lastingNode(home, installation.dist).catch(() => installation.node) };
}

/** A closing window has no time to copy its program, so the server that it starts moves by itself. Says if it has. */
export async function moveOffEditor(start: Start): Promise<boolean> {
  const installation = await lasting(start);
  if (installation.node === start.installation.node) return false;
  spawnServer({ ...start, installation });
  return true;
}

const serversOf = async (api: Api) => ((await api.queue()).dispatchers ?? []).filter(isServer);

/** The first background server that does all that `mode` asks. Any later one is needless, and ends by itself. */
export const serverFor = (mode: BackgroundMode, dispatchers: readonly DispatcherView[] = []) =>
  dispatchers.find(({ kind, untilEmpty }) => kind === 'background' && (mode !== 'always' || !untilEmpty));

/** Resolves once a server is up, with a sentence that says so. */
export async function serveInBackground(api: Api, start: Start): Promise<string> {
  const before = serverFor(start.mode, await serversOf(api));
  if (before) return `The queue is already kept moving by ${dispatcherName(before)}.`;
  const child = spawnServer({ ...start, installation: await lasting(start) });
  for (const untilMs = Date.now() + WAIT_MS; Date.now() < untilMs; await setTimeout(LOOK_MS)) {
    const { exitCode } = child;
    const { dispatchers } = await api.queue();
    const server = serverFor(start.mode, dispatchers);
    if (server) return `The queue is kept moving by ${dispatcherName(server)}.`;
    if (!dispatchers) return `Started process ${child.pid ?? 0}. An older Drover has the engine until it is closed.`;
    if (exitCode === 0) return 'There is nothing to do, so nothing was left running.';
    if (exitCode !== null || child.signalCode) break;
  }
  throw new DroverError(
    'not_serving',
    `Drover did not start in the background. See ${join(start.home, 'drover.log')}.`,
  );
}

/** Resolves once every `drover serve` has gone, with a sentence that says so. */
export async function stopServing(api: Api): Promise<string> {
  const names = (await serversOf(api)).map(dispatcherName).join(' and ');
  if (!names) return 'No `drover serve` is running.';
  for (const untilMs = Date.now() + WAIT_MS; Date.now() < untilMs; await setTimeout(LOOK_MS))
    if ((await api.stopServing()).length === 0) return `Stopped ${names}. Agents finish their turns.`;
  throw new DroverError('engine_unresponsive', `Asked ${names} to stop, and it has not. End that process yourself.`);
}
