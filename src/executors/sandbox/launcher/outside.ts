import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readFileSync } from 'node:fs';
import { Server, Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { localPortsOf, matchOf } from '../../../base/hosts';
import { MARKER_VARIABLE } from '../../../processes/end-tree';
import {
  NOT_STARTED,
  PLAN_VARIABLE,
  prefixed,
  VARIABLE_PREFIX,
  type InsidePlan,
  type Plan,
  type Report,
} from '../plan';
import { shareLogins } from './logins';
import { OwnPorts } from './own-ports';
import { createProxy, relay } from './proxy';
import { systemCallFilter } from './seccomp';
import { COMMANDS_SIGNALS, leaveSignalsToCommand } from './signals';

/** A task that tries host after host must not fill the disk, or the report. */
const MAX_BLOCKED_HOSTS = 50;
const FILTER_DESCRIPTOR = 4;
const ISOLATION = [
  ...['--unshare-user', '--unshare-pid', '--unshare-net', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try'],
  ...['--cap-drop', 'ALL', '--die-with-parent', '--seccomp', String(FILTER_DESCRIPTOR)],
];
/** What the keeper adds to a session's variables. */
const FROM_KEEPER = new RegExp(`^(DROVER_HOOK_\\w+|${MARKER_VARIABLE}|TERM)$`);
/** Bubblewrap would die of these, and take the command with it. */
const IGNORING_SIGNALS = `trap '' ${COMMANDS_SIGNALS.map((name) => name.slice('SIG'.length)).join(' ')}; exec "$@"`;
const PASSED_ON_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL'];

/** Starts the sandbox, serves its network, and ends as its command does. The sandbox cannot outlive this process. */
export async function runOutside(plan: Plan, command: readonly string[]): Promise<void> {
  const filter = systemCallFilter(process.arch);
  const saveLogins = await shareLogins(plan.logins);
  const hookUrl = process.env.DROVER_HOOK_URL;
  const relayed = [...localPortsOf(plan.network), ...(hookUrl ? [Number(new URL(hookUrl).port)] : [])];

  const view = [...plan.mountArgs, '--dev', '/dev', '--proc', '/proc', '--remount-ro', '/', '--chdir', process.cwd()];
  const inside = [process.execPath, process.argv[1] ?? '', 'inside', ...command];
  leaveSignalsToCommand();
  const child = spawn('/bin/sh', ['-c', IGNORING_SIGNALS, 'sh', plan.bubblewrap, ...ISOLATION, ...view, ...inside], {
    env: variablesFor({ relayed, ownPorts: plan.ownPorts, links: plan.links }),
    stdio: ['inherit', 'inherit', 'inherit', 'ipc', 'pipe'],
  });
  (child.stdio[FILTER_DESCRIPTOR] as Writable).on('error', () => undefined).end(filter);

  const hooks = relayed.map((port) => `localhost:${port}`);
  const proxy = createProxy({
    allowed: () => [...plan.network, ...hooks, ...allowedSince(plan)],
    blocked: noter(plan),
    upstream: plan.upstream,
  });
  // Sockets only ever come out. One that was sent in could be connected anew, to anything on this machine.
  const ownPorts = new OwnPorts(plan.ownPorts, (knock) => child.send(knock, () => undefined));
  let signal: string | undefined;
  child.on('message', (report: Report, socket) => {
    if (report.type === 'signalled') signal = report.signal;
    else if (report.type === 'listening') ownPorts.offer(report.ports);
    else if (report.type === 'connection') ownPorts.join(report.id, socket instanceof Socket ? socket : undefined);
    else if (!(socket instanceof Server)) return;
    else if (report.type === 'proxy') socket.on('connection', (client) => proxy.emit('connection', client));
    else if (relayed.includes(report.port)) socket.on('connection', (client) => relay(client, report.port));
  });

  await once(child, 'close');
  await saveLogins();
  if (signal !== undefined && PASSED_ON_SIGNALS.includes(signal))
    process.removeAllListeners(signal).kill(process.pid, signal);
  process.exit(child.exitCode ?? NOT_STARTED);
}

function variablesFor(plan: InsidePlan): Record<string, string> {
  const matching = (keep: (name: string) => boolean) =>
    Object.fromEntries(
      Object.entries(process.env).flatMap(([name, value = '']) => (keep(name) ? [[name, value]] : [])),
    );
  return {
    ...matching((name) => name.startsWith(VARIABLE_PREFIX) || name === MARKER_VARIABLE),
    ...prefixed(matching((name) => FROM_KEEPER.test(name))),
    [PLAN_VARIABLE]: JSON.stringify(plan),
    ELECTRON_RUN_AS_NODE: '1',
  };
}

function allowedSince({ allowedFile }: Plan): string[] {
  try {
    return readFileSync(allowedFile, 'utf8').split('\n').filter(Boolean);
  } catch {
    return [];
  }
}

function noter({ blockedFile, unreported }: Plan): (host: string) => void {
  const noted = new Set<string>();
  return (host) => {
    if (noted.has(host) || noted.size >= MAX_BLOCKED_HOSTS || matchOf(unreported, host)) return;
    noted.add(host);
    try {
      appendFileSync(blockedFile, `${host}\n`);
    } catch {
      // On a full disk the host is still blocked.
    }
  };
}
