import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync, writeSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { constants } from 'node:os';
import { dirname } from 'node:path';
import { hasCode, messageOf } from '../../../base/errors';
import { NOT_STARTED, VARIABLE_PREFIX, type InsidePlan, type Knock, type Link, type Report } from '../plan';
import { leaveSignalsToCommand } from './signals';

/** Nothing announces a new server, and the kernel takes a millisecond or so to list them. */
const LOOK_FOR_SERVERS_MS = 1000;
const NOT_FOUND = 127;

const tell = (report: Report, socket?: Server | Socket) =>
  new Promise((resolve) => process.send?.(report, socket, {}, resolve));

/** Opens the ways out, runs the command, and ends as it does. All else in the sandbox ends with this. */
export async function runInside({ links, relayed, ownPorts }: InsidePlan, [command = '', ...args]: readonly string[]) {
  links.forEach(makeLink);
  // A port under 1024 cannot be listened on, and ::1 may not exist.
  for (const port of relayed)
    for (const host of ['127.0.0.1', '::1']) await handOut({ type: 'relay', port }, host, port).catch(() => undefined);
  const proxyPort = await handOut({ type: 'proxy' }, '127.0.0.1', 0);
  process.on('message', answerKnock);
  if (ownPorts.length > 0) reportServers(ownPorts);

  leaveSignalsToCommand();
  const child = spawn(command, args, { env: withProxy(tasksVariables(), proxyPort), stdio: 'inherit' });
  try {
    await once(child, 'exit');
  } catch (error) {
    writeSync(2, `Cannot run ${command} in the sandbox: ${messageOf(error)}\n`);
    process.exit(hasCode(error, 'ENOENT') ? NOT_FOUND : NOT_STARTED);
  }
  const { exitCode, signalCode: signal } = child;
  if (signal) await tell({ type: 'signalled', signal });
  process.exit(signal ? 128 + constants.signals[signal] : exitCode);
}

function makeLink({ path, target }: Link): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(target, path);
  } catch {
    // An earlier session made it, or the task has put something of its own there.
  }
}

/** Listens in the sandbox's own network, and gives the socket to the outside, which then takes its connections. */
async function handOut(report: Report, host: string, port: number): Promise<number> {
  const server = createServer();
  await once(server.listen(port, host), 'listening');
  const address = server.address() as AddressInfo;
  await tell(report, server);
  server.close();
  return address.port;
}

function answerKnock({ id, port }: Knock): void {
  // Paused, so that what a server says first is left for the outside to read.
  const socket = connect({ host: 'localhost', port, autoSelectFamily: true }).pause();
  socket.on('connect', () => void tell({ type: 'connection', id }, socket));
  socket.on('error', () => void tell({ type: 'connection', id }));
}

function reportServers(ownPorts: readonly number[]): void {
  let any = false;
  setInterval(() => {
    const table = ['tcp', 'tcp6'].map(socketTable).join('');
    const listening = [...table.matchAll(/:([0-9A-F]{4}) 0+:0000 0A /g)].map(([, port = '']) => parseInt(port, 16));
    const ports = ownPorts.filter((port) => listening.includes(port));
    if (any || ports.length > 0) void tell({ type: 'listening', ports });
    any = ports.length > 0;
  }, LOOK_FOR_SERVERS_MS);
}

function socketTable(name: string): string {
  try {
    return readFileSync(`/proc/net/${name}`, 'latin1');
  } catch {
    return '';
  }
}

function withProxy(env: NodeJS.ProcessEnv, port: number): NodeJS.ProcessEnv {
  const proxy = `http://127.0.0.1:${port}`;
  const variables = { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: 'localhost,127.0.0.1,::1' };
  const lowerCase = Object.entries(variables).map(([name, value]) => [name.toLowerCase(), value] as const);
  // Java reads none of those. JAVA_TOOL_OPTIONS would reach every Java program, but makes each print a notice.
  const java = ['http', 'https'].map((way) => `-D${way}.proxyHost=127.0.0.1 -D${way}.proxyPort=${port}`).join(' ');
  return {
    ...{ ...variables, ...Object.fromEntries(lowerCase), YARN_HTTP_PROXY: proxy, YARN_HTTPS_PROXY: proxy },
    ...env,
    MAVEN_OPTS: `${env.MAVEN_OPTS ?? ''} ${java} -Daether.connector.http.useSystemProperties=true`.trim(),
    GRADLE_OPTS: `${env.GRADLE_OPTS ?? ''} ${java}`.trim(),
  };
}

const tasksVariables = () =>
  Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) =>
      name.startsWith(VARIABLE_PREFIX) ? [[name.slice(VARIABLE_PREFIX.length), value] as const] : [],
    ),
  );
