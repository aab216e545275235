import { stat } from 'node:fs/promises';
import { isAbsolute, normalize, resolve, sep } from 'node:path';
import which from 'which';
import { withoutEditorVariables } from '../../base/environment';
import type { SessionRequest } from '../../engine/ports/sessions';
import { isKeepersFile } from '../folder/record';
import { HOOK_RUNTIME_VARIABLE, HOOK_SCRIPT_VARIABLE } from '../wire/hooks';
import type { Launch } from '../wire/protocol';
import type { Runtime } from './runtime';

/** Wide enough that agents' menus and status lines do not wrap. */
export const DEFAULT_SIZE = { cols: 120, rows: 40 };
const DEFAULT_LOG_BYTES = 200 * 1024 * 1024;

/** Completes a request, and throws what would otherwise show only as a puzzling exit code. */
export async function toLaunch(request: SessionRequest, runtime: Runtime): Promise<Omit<Launch, 'folder' | 'address'>> {
  const { args, cwd, files = {}, secrets = [], limits = {} } = request;
  const { size = DEFAULT_SIZE, maxLogBytes = DEFAULT_LOG_BYTES } = request;
  const env = {
    ...withoutEditorVariables(request.env),
    [HOOK_RUNTIME_VARIABLE]: process.execPath,
    [HOOK_SCRIPT_VARIABLE]: runtime.hook,
  };

  // The system would silently drop what follows it.
  if ([request.command, ...args, ...Object.entries(env).flat()].some((text) => text.includes('\0'))) {
    throw new Error('its command or environment holds a NUL character');
  }
  const misplaced = Object.keys(files).find(
    (name) => isAbsolute(name) || normalize(name).split(sep)[0] === '..' || isKeepersFile(normalize(name)),
  );
  if (misplaced !== undefined) throw new Error(`"${misplaced}" cannot be written to its folder`);
  if (!(await stat(cwd).catch(() => undefined))?.isDirectory()) throw new Error(`the folder ${cwd} does not exist`);

  return { command: await locate(request), args, cwd, env, files, secrets, size, limits, maxLogBytes };
}

async function locate({ command, cwd, env }: SessionRequest): Promise<string> {
  const isPath = command.includes('/') || command.includes(sep);
  const path = env.PATH ?? env.Path ?? '/usr/bin:/bin';
  const found = await which(isPath ? resolve(cwd, command) : command, { path, nothrow: true });
  if (found) return resolve(found);
  throw new Error(isPath ? 'there is no such program, or it may not be run' : 'it is not on PATH');
}
