import { spawn } from 'node:child_process';
import { statfs } from 'node:fs/promises';
import type { Environment } from '../base/environment';
import { hasCode, messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { oneLine } from '../base/text';
import type { Clock, System } from '../engine/ports/system';
import { POWERSHELL, withOwnModules } from '../processes/find-program';
import { runProgram } from '../processes/run-program';
import { postWebhook, readLines, requestStatus } from './webhook';

export const createSystem = ({ logger }: { logger: Logger }): System => ({
  keepAwake: (signal) => keepAwake(sleepInhibitor(process.platform), logger, signal),
  whyNotAwake: () => whyNotAwake(sleepInhibitor(process.platform)),
  freeBytes: (folder) => statfs(folder).then(({ bavail, bsize }) => bavail * bsize),
  post: (request, signal) => postWebhook(request, logger, signal),
  request: requestStatus,
  readLines,
});

export const systemClock: Clock = {
  now: () => Date.now(),
  setTimer(delayMs, ring) {
    const timer = setTimeout(ring, delayMs);
    return () => clearTimeout(timer);
  },
};

const TRIAL_LIMIT_MS = 20_000;

type Command = readonly [program: string, ...args: string[]];

/** ES_CONTINUOUS | ES_SYSTEM_REQUIRED, which lasts as long as the calling thread. */
const WINDOWS_SCRIPT = [
  `$call = '[DllImport("kernel32.dll")] public static extern uint SetThreadExecutionState(uint flags);'`,
  `$power = Add-Type -MemberDefinition $call -Name Power -Namespace Drover -PassThru`,
  `[void]$power::SetThreadExecutionState([uint32]2147483649)`,
  `[void][Console]::In.ReadToEnd()`,
].join('; ');

/**
 * The system's own tool for preventing sleep. Each runs until its input closes, so it ends with this process however
 * that ends, and can never keep a laptop awake in a bag after a crash.
 */
export function sleepInhibitor(platform: NodeJS.Platform): Command {
  if (platform === 'darwin') return ['caffeinate', '-i', 'cat'];
  if (platform === 'win32') {
    const script = Buffer.from(withOwnModules(WINDOWS_SCRIPT), 'utf16le').toString('base64');
    return [POWERSHELL, '-NoProfile', '-NonInteractive', '-EncodedCommand', script];
  }
  return ['systemd-inhibit', '--what=idle:sleep', '--who=Drover', '--why=Tasks are running', 'cat'];
}

export function keepAwake([program, ...args]: Command, logger: Logger, signal: AbortSignal): void {
  if (signal.aborted) return;
  const child = spawn(program, args, { stdio: ['pipe', 'ignore', 'pipe'], windowsHide: true });
  const release = () => child.stdin.destroy();
  let cause = '';
  signal.addEventListener('abort', release);
  child.stderr.on('data', (chunk: Buffer) => (cause ||= oneLine(chunk.toString(), 300)));
  child.on('error', (error) => (cause = error.message));
  child.on('close', () => {
    signal.removeEventListener('abort', release);
    if (!signal.aborted) logger.warn(`The machine may sleep while tasks run: ${program} stopped. ${cause}`.trim());
  });
}

/** With no input, the tool takes hold and lets go at once. */
export async function whyNotAwake([command, ...args]: Command): Promise<string | undefined> {
  const env = process.env as Environment;
  return runProgram({ command, args, env, timeoutMs: TRIAL_LIMIT_MS }).then(
    ({ code, stderr }) => (code === 0 ? undefined : `${command} failed: ${oneLine(stderr, 300)}`),
    (error: unknown) => (hasCode(error, 'ENOENT') ? `${command} is not installed` : messageOf(error)),
  );
}
