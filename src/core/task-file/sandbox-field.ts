import type * as z from 'zod';
import { hostEntry, localPortsOf } from '../../base/hosts';
import type { SandboxSpec } from '../task/spec';
import { quoted } from './problem';
import { Unreadable } from './quantities';
import { either, group, listOf, meant, name, onOff, scalar } from './values';

function readHost(written: string): string {
  const entry = hostEntry(written.trim());
  if (localPortsOf([entry ?? '']).some((port) => port < 1024))
    throw new Unreadable(`${quoted(written)} cannot be reached: a sandbox has no ports under 1024.`);
  if (entry !== undefined) return entry;
  throw new Unreadable(
    `${quoted(written)} is not a host. Write example.com, *.example.com, example.com:8443 or localhost:5432.`,
  );
}

export const sandboxField = either('true, false, or a group such as "network"', [
  onOff,
  group(
    {
      network: listOf('a host', scalar('a host', readHost))
        .optional()
        .describe('Further hosts to reach: example.com, *.example.com or localhost:PORT.'),
      read: listOf('a path', name).optional().describe('Further files and folders to read.'),
      write: listOf('a path', name).optional().describe('Further files and folders to write.'),
      env: listOf("a variable's name", name).optional().describe('Further variables of yours to pass on.'),
    },
    meant('network', 'hosts', 'domains', 'allowedDomains'),
  ),
]);

export function resolveSandbox(written: z.output<typeof sandboxField> | null | undefined): SandboxSpec | undefined {
  if (!written) return undefined;
  const { network = [], read = [], write = [], env = [] } = written === true ? {} : written;
  return { network, read, write, env };
}

export function writeSandbox(sandbox: SandboxSpec): true | object {
  const added = Object.entries(sandbox).filter(([, list]) => list.length > 0);
  return added.length === 0 || Object.fromEntries(added);
}
