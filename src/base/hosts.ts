// Entries of a sandbox's network list: `name` (ports 80 and 443), `name:PORT`, `*.name` and `localhost:PORT`.

const LOOPBACK_NAMES = ['localhost', '127.0.0.1', '[::1]'];
const HOST_NAME = /^(([a-z0-9_-]{1,63}\.){0,20}[a-z0-9_-]{1,63}|\[[0-9a-f:]+\])$/;

/** The variables by which programs find the user's own proxy. */
export const PROXY_VARIABLE = /^(https?|no)_proxy$/i;

/** The entry for a host or a URL as someone wrote it, or nothing if it is neither. */
export function hostEntry(written: string): string | undefined {
  const prefix = written.startsWith('*.') ? '*.' : '';
  const text = written.slice(prefix.length);
  const isUrl = /^(\w+\+)?https?:\/\//i.test(text);
  const address = isUrl ? text.replace(/^\w+\+/, '') : `http://${text}`;
  if ((!isUrl && /[/@?#\\\s]/.test(text)) || !URL.canParse(address)) return undefined;

  const url = new URL(address);
  const name = url.hostname.replace(/\.$/, '');
  const port = url.port || (url.protocol === 'https:' ? '443' : '80');
  if (!HOST_NAME.test(name) || port === '0') return undefined;
  if (LOOPBACK_NAMES.includes(name)) return !prefix && (isUrl || /:\d+$/.test(text)) ? `localhost:${port}` : undefined;
  return prefix + (port === '80' || port === '443' ? name : `${name}:${port}`);
}

/** How a list allows a host's entry, if it does. */
export function matchOf(list: readonly string[], entry: string): 'name' | 'wildcard' | undefined {
  if (list.includes(entry)) return 'name';
  return list.some((rule) => rule.startsWith('*.') && entry.endsWith(rule.slice(1))) ? 'wildcard' : undefined;
}

/** The ports of this machine that a list names. */
export const localPortsOf = (list: readonly string[]): number[] => [
  ...new Set(list.flatMap((entry) => /^localhost:(\d+)$/.exec(entry)?.[1] ?? []).map(Number)),
];
