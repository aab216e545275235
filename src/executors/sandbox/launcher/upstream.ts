// The user's own proxy. Only the outside half knows of it, so the task never has its address or its password.
import { once } from 'node:events';
import { request as httpRequest, type ClientRequest, type IncomingMessage, type RequestOptions } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { BlockList, isIP, type Socket } from 'node:net';
import { urlToHttpOptions } from 'node:url';
import type { Environment } from '../../../base/environment';
import { messageOf } from '../../../base/errors';

const valueOf = (variables: Environment, name: string): string =>
  [variables[name.toLowerCase()], variables[name]].find(Boolean) ?? '';

/** The proxy that the user's variables name for a host, unless NO_PROXY lists it. */
export function upstreamFor(variables: Environment, way: 'HTTP' | 'HTTPS', name: string, port: number) {
  const written = valueOf(variables, `${way}_PROXY`);
  const exceptions = valueOf(variables, 'NO_PROXY')
    .toLowerCase()
    .split(/[\s,]+/);
  if (!written || exceptions.some((rule) => covers(rule, name, port))) return undefined;
  const address = written.includes('://') ? written : `http://${written}`;
  if (!/^https?:/i.test(address) || !URL.canParse(address))
    throw new Error(`Drover's sandbox cannot use your ${way}_PROXY, which is not an http:// or https:// address.`);
  return new URL(address);
}

/** A rule is `*`, a range of addresses, or a name with those below it, and perhaps a port. */
function covers(rule: string, name: string, port: number): boolean {
  const [, first = '', bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  if (isIP(first)) {
    const [range, family] = [new BlockList(), isIP(first) === 6 ? 'ipv6' : 'ipv4'] as const;
    range.addSubnet(first, Math.min(Number(bits), family === 'ipv6' ? 128 : 32), family);
    return isIP(name) === isIP(first) && range.check(name, family);
  }
  const domain = rule.replace(/^\*?\.|[[\]]/g, '');
  return rule === '*' || [name, `${name}:${port}`].some((host) => `.${host}`.endsWith(`.${domain}`));
}

/** A request to the proxy, with the login that its address holds. */
export function askUpstream(proxy: URL, { headers, ...options }: RequestOptions): ClientRequest {
  const { hostname, port, auth } = urlToHttpOptions(proxy);
  const login = auth ? { 'proxy-authorization': `Basic ${Buffer.from(auth).toString('base64')}` } : {};
  // The certificate would otherwise be checked against the Host header.
  const servername = hostname && !isIP(hostname) ? hostname : '';
  const request = proxy.protocol === 'https:' ? httpsRequest : httpRequest;
  return request({ ...options, hostname, port, servername, agent: false, headers: Object.assign({}, headers, login) });
}

export const upstreamFault = (error: unknown): Error => new Error(`Your own proxy failed: ${messageOf(error)}`);

export async function tunnelThrough(proxy: URL, host: string): Promise<Socket> {
  const asking = askUpstream(proxy, { method: 'CONNECT', path: host, headers: { host, connection: 'keep-alive' } });
  const [{ statusCode }, socket, head] = (await once(asking.end(), 'connect').catch((error: unknown) => {
    throw upstreamFault(error);
  })) as [IncomingMessage, Socket, Buffer];
  socket.on('error', () => undefined);
  if (statusCode !== 200) {
    socket.destroy();
    throw upstreamFault(`it answered ${statusCode ?? 0} for ${host}.`);
  }
  socket.unshift(head);
  return socket;
}
