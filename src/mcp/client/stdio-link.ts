import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { ReadBuffer, serializeMessage } from '@modelcontextprotocol/sdk/shared/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import spawn from 'cross-spawn';
import type { Environment } from '../../base/environment';
import { hasCode, messageOf } from '../../base/errors';
import { plainText, tail } from '../../base/text';
import { IN_OWN_GROUP, signalGroup } from '../../processes/signals';
import { breakable, type Link } from './link';

/** How long a server gets to end after its input closes, and again after SIGTERM. */
const GRACE_MS = 1000;
const MAX_STDERR_LENGTH = 2000;

interface Program {
  readonly command: string;
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: Environment;
}

/**
 * The SDK's own stdio transport ends only its direct child, which for `npx` is not the server, and mixes in the
 * variables of whichever process hosts the engine. This one keeps the SDK's framing and owns the process group.
 */
export function stdioLink({ command, args, cwd, env }: Program): Link {
  const { broken, breakOff } = breakable();
  const child = spawn(command, [...args], { cwd, env, ...IN_OWN_GROUP });
  const exited = once(child, 'exit').catch(() => undefined);
  const closed = once(child, 'close').catch(() => undefined);
  const lines = new ReadBuffer();
  let stderr = '';

  const transport: Transport = {
    start: () => Promise.resolve(),
    send: (message) => Promise.resolve(void child.stdin?.write(serializeMessage(message))),
    close: () => Promise.resolve(),
  };
  child.on('error', (error) =>
    breakOff(hasCode(error, 'ENOENT') ? `"${command}" was not found. Install it, or give its path.` : error.message),
  );
  child.on('exit', (code, signal) => {
    // The reply may still be in the pipe, and a child of the server may hold that pipe open for good.
    void within(closed).then(() => breakOff(`the server ended (${signal ?? `exit code ${code ?? 0}`}).`));
  });
  // A write to a server that has gone is reported by its exit.
  child.stdin?.on('error', () => undefined);
  child.stderr?.setEncoding('utf8').on('data', (text: string) => (stderr = tail(stderr + text, MAX_STDERR_LENGTH)));
  child.stdout?.on('data', (chunk: Buffer) => {
    try {
      lines.append(chunk);
    } catch {
      return breakOff('the reply is larger than 10 MB.');
    }
    deliver(lines, transport);
  });

  return {
    transport,
    broken,
    explain: (error) => `${messageOf(error)}\n${plainText(stderr)}`.trim(),
    async close() {
      child.stdin?.end();
      await within(exited);
      signalGroup(child, 'SIGTERM');
      await within(closed);
      signalGroup(child, 'SIGKILL');
      await within(exited);
      for (const pipe of child.stdio) pipe?.destroy();
      transport.onclose?.();
    },
  };
}

function deliver(lines: ReadBuffer, transport: Transport): void {
  for (;;) {
    try {
      const message = lines.readMessage();
      if (!message) return;
      transport.onmessage?.(message);
    } catch {
      // Many servers print a banner or a log line among their messages.
    }
  }
}

async function within(event: Promise<unknown>): Promise<void> {
  const timer = new AbortController();
  await Promise.race([event, setTimeout(GRACE_MS, undefined, { signal: timer.signal })]);
  timer.abort();
}
