import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { createServer, request, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { BlockList, connect, isIP, isIPv6, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { pipeline } from 'node:stream';
import type { Environment } from '../../../base/environment';
import { messageOf } from '../../../base/errors';
import { hostEntry, matchOf } from '../../../base/hosts';
import { askUpstream, tunnelThrough, upstreamFault, upstreamFor } from './upstream';

const LOOPBACK = [
  { address: '127.0.0.1', family: 4 },
  { address: '::1', family: 6 },
];
/** This machine, its own link, groups of machines, and the services where clouds hand out a machine's credentials. */
const LOCAL = [
  ...['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '224.0.0.0/3', '::/96', 'fe80::/10', 'ff00::/8'],
  ...['100.100.100.200/32', '168.63.129.16/32', 'fd00:ec2::/32'],
];
const PRIVATE = ['10.0.0.0/8', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16', 'fc00::/7'];

const familyOf = (address: string) => (isIPv6(address) ? 'ipv6' : 'ipv4');

/** A company's registry may well have a private address, but anyone may be able to add a name under a wildcard. */
export function mayReach(address: string, match: 'name' | 'wildcard'): boolean {
  const closed = new BlockList();
  for (const range of match === 'name' ? LOCAL : [...LOCAL, ...PRIVATE]) {
    const [first = '', bits] = range.split('/');
    closed.addSubnet(first, Number(bits), familyOf(first));
  }
  for (const own of Object.values(networkInterfaces()).flat())
    if (own) closed.addAddress(own.address, familyOf(own.address));
  return !closed.check(address, familyOf(address));
}

class Blocked extends Error {}

const statusOf = (error: unknown) => (error instanceof Blocked ? 403 : 502);
/** Many programs show only the status line of a proxy's answer. */
const reasonOf = (error: unknown) => messageOf(error).replace(/[^ -~]+/g, ' ');
const refuse = (outgoing: ServerResponse, error: unknown) =>
  outgoing.writeHead(statusOf(error), reasonOf(error), { connection: 'close' }).end(`${messageOf(error)}\n`);

interface Rules {
  allowed(): readonly string[];
  blocked(host: string): void;
  readonly upstream?: Environment;
  resolve?(name: string): Promise<LookupAddress[]>;
}

/** An HTTP proxy that connects only to what is allowed. A name that is not allowed is not even looked up. */
export function createProxy(rules: Rules): Server {
  /** A connection to the host, or the user's own proxy, which is to make it. */
  async function open(url: URL, way: 'HTTP' | 'HTTPS'): Promise<Socket | URL> {
    const port = Number(url.port || 80);
    const entry = hostEntry(`${url.hostname}:${port}`);
    // A request for a wildcard would be offered to the user as a host to allow.
    if (entry === undefined || entry.startsWith('*'))
      throw new Blocked("Drover's sandbox cannot read this host's name.");
    const match = matchOf(rules.allowed(), entry);
    if (!match) {
      rules.blocked(entry);
      throw new Blocked(`Drover's sandbox blocked ${entry}. The user will be told, and can allow it.`);
    }
    if (entry.startsWith('localhost:')) return dial(LOOPBACK, port);
    const name = url.hostname.replace(/^\[|\]$/g, '');
    const resolve = () => rules.resolve?.(name) ?? lookup(name, { all: true });
    const isLocal = ({ address }: LookupAddress) => !mayReach(address, match);
    const refusal = () => new Blocked(`Drover's sandbox blocked ${entry}, whose address is a local one.`);
    const upstream = upstreamFor(rules.upstream ?? {}, way, name, port);
    if (upstream) {
      // Behind a proxy a look-up may be slow to fail, so a name that the user has listed is not looked up.
      if ((match === 'wildcard' || isIP(name)) && (await resolve().catch(() => [])).some(isLocal)) throw refusal();
      return upstream;
    }
    const addresses = (await resolve()).filter((found) => !isLocal(found));
    if (addresses.length === 0) throw refusal();
    return dial(addresses, port);
  }

  async function forward(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const url = new URL(incoming.url ?? '');
    if (url.protocol !== 'http:') throw new Error('Use CONNECT for anything but http.');
    const next = await open(url, 'HTTP');
    const { 'proxy-connection': _, ...given } = incoming.headers;
    const path = url.pathname + url.search;
    const options = { method: incoming.method, headers: { ...given, host: url.host, connection: 'close' } };
    const onward =
      next instanceof URL
        ? askUpstream(next, { ...options, path: url.origin + path })
        : request({ ...options, path, createConnection: () => next });
    outgoing.on('close', () => onward.destroy());
    onward.on('error', (error) => {
      if (next instanceof URL && !outgoing.headersSent) refuse(outgoing, upstreamFault(error));
      else outgoing.destroy();
    });
    onward.on('response', (answer) => {
      outgoing.writeHead(answer.statusCode ?? 502, answer.rawHeaders);
      pipeline(answer, outgoing, () => undefined);
    });
    incoming.pipe(onward);
  }

  async function tunnel({ url = '' }: IncomingMessage, client: Socket, head: Buffer): Promise<void> {
    const target = new URL(`http://${url}`);
    const next = await open(target, 'HTTPS');
    const socket = next instanceof URL ? await tunnelThrough(next, `${target.hostname}:${target.port || 80}`) : next;
    client.write('HTTP/1.1 200 Connection established\r\n\r\n');
    socket.write(head);
    splice(client, socket);
  }

  const server = createServer((incoming, outgoing) => {
    forward(incoming, outgoing).catch((error: unknown) => refuse(outgoing, error));
  });
  return server.on('connect', (incoming: IncomingMessage, client: Socket, head: Buffer) => {
    client.on('error', () => undefined);
    tunnel(incoming, client, head).catch((error: unknown) =>
      client.end(`HTTP/1.1 ${statusOf(error)} ${reasonOf(error)}\r\nconnection: close\r\n\r\n${messageOf(error)}\n`),
    );
  });
}

/** Connects to the very addresses that were checked. A second look-up could give others. */
async function dial(addresses: LookupAddress[], port: number): Promise<Socket> {
  const socket = connect({
    host: 'checked',
    port,
    noDelay: true,
    autoSelectFamily: true,
    lookup: (_name, _options, found) => process.nextTick(found, null, addresses),
  });
  await once(socket, 'connect');
  return socket.on('error', () => undefined);
}

/** Joins a connection from the sandbox to a port of this machine. */
export function relay(client: Socket, port: number): void {
  client.allowHalfOpen = true;
  client.on('error', () => undefined);
  dial(LOOPBACK, port).then(
    (socket) => splice(client, socket),
    () => client.destroy(),
  );
}

export function splice(one: Socket, other: Socket): void {
  for (const [from, to] of [[one, other] as const, [other, one] as const]) {
    from.allowHalfOpen = true;
    from.setNoDelay().pipe(to);
    from.on('error', () => to.destroy());
    if (from.destroyed) to.destroy();
  }
}
