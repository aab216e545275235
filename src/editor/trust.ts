import { type Api, methods } from '../api/api';
import { DroverError } from '../base/errors';

/** Calls that only read or stop. Naming these, not the others, keeps a new method out until someone has thought about it. */
const HARMLESS = new Set<string>([
  'list',
  'get',
  'timeline',
  'questions',
  'output',
  'resize',
  'queue',
  'settings',
  'report',
  'exportTask',
  'comments',
  'checkpoints',
  'holdQuestion',
  'interrupt',
  'endSession',
  'cancel',
  'stopAll',
  'archive',
] satisfies (keyof typeof methods)[]);

const refusal = (): DroverError =>
  new DroverError(
    'untrusted_workspace',
    'Drover starts nothing in Restricted Mode, because agents run commands in this folder. Trust the workspace, then try again.',
  );

/** The Api of a window: until its workspace is trusted, it can read and stop tasks but start nothing. */
export function guardedByTrust(api: Api, isTrusted: () => boolean): Api {
  const calls = api as unknown as Record<string, (...args: unknown[]) => Promise<unknown>>;
  const guarded = Object.keys(methods)
    .filter((name) => !HARMLESS.has(name))
    .map((name) => [name, (...args: unknown[]) => (isTrusted() ? calls[name]?.(...args) : Promise.reject(refusal()))]);
  return { ...api, ...(Object.fromEntries(guarded) as Partial<Api>) };
}
