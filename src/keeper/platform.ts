// How starting a session differs between Linux, macOS and Windows. Nothing here asks which system it is on.
import { posix, win32 } from 'node:path';
import { environmentFor, variable, withoutEditorVariables, type Environment } from '../base/environment';

type Platform = NodeJS.Platform;

const WINDOWS_HOOK = 'drover-hook.cmd';
const needsNoQuotes = (path: string) => /^[\w./:-]+$/.test(path);

export const hookScriptPath = (platform: Platform, home: string): string =>
  platform === 'win32' ? win32.join(home, 'hooks', WINDOWS_HOOK) : posix.join(home, 'hooks', 'hook');

/** It never varies, because Codex asks the user to review each new command. */
export function hookCommandFor(platform: Platform, home: string): string {
  const path = hookScriptPath(platform, home);
  if (platform !== 'win32') return needsNoQuotes(path) ? path : `'${path.replaceAll("'", String.raw`'\''`)}'`;
  // Agents on Windows run hooks in cmd, PowerShell or bash. All three take forward slashes, but no way of quoting a
  // program suits them all, so one whose path would need it is found on PATH.
  const forwards = path.replaceAll('\\', '/');
  return needsNoQuotes(forwards) ? forwards : WINDOWS_HOOK;
}

export function sessionEnvironment(platform: Platform, requested: Environment, home: string): Environment {
  const env = environmentFor(platform, withoutEditorVariables(requested));
  if (hookCommandFor(platform, home) !== WINDOWS_HOOK) return env;
  const folders = [variable(platform, env, 'PATH'), win32.dirname(hookScriptPath(platform, home))];
  return environmentFor(platform, { ...env, Path: folders.filter(Boolean).join(';') });
}

/** The shell syntax that is given to cmd.exe, if that is what is being started. */
function cmdLine(platform: Platform, command: string, args: readonly string[]): string | undefined {
  const isCmd = platform === 'win32' && win32.basename(command).toLowerCase() === 'cmd.exe';
  return isCmd && args.at(-2) === '/c' ? args.at(-1)?.trim() : undefined;
}

/**
 * On Windows a program gets one line, and splits it itself. node-pty's own quoting lets an argument that begins and
 * ends with a quote fall apart, and cmd.exe understands no backslashes, so its command goes as it is.
 */
export function argumentsFor(platform: Platform, command: string, args: readonly string[]): string[] | string {
  if (platform !== 'win32') return [...args];
  const line = cmdLine(platform, command, args);
  return line === undefined ? args.map(quoted).join(' ') : `${args.slice(0, -1).join(' ')} "${line}"`;
}

/** Backslashes are doubled only where a quote follows them. */
const quoted = (arg: string): string =>
  /^[^\s"]+$/.test(arg) ? arg : `"${arg.replace(/\\+(?="|$)/g, '$&$&').replaceAll('"', '\\"')}"`;

/** Why a command must not be started. A check that is cut short could pass with most of it never run. */
export const refusalOf = (platform: Platform, command: string, args: readonly string[]): string | undefined =>
  cmdLine(platform, command, args)?.includes('\n')
    ? 'it would run only the first line of the command. Join the lines with &&, or put them in a script'
    : undefined;
