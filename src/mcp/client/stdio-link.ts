import type { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ReadBuffer, serializeMessage } from '@modelcontextprotocol/sdk/shared/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import crossSpawn from 'cross-spawn';
import { hasCode, messageOf } from '../../base/errors';
import { plainText, tail } from '../../base/text';
import { closePipes, signalTree, startProgram, type Command } from '../../processes/run-program';
import type { Link } from './link';

/** How long a server gets to end after its input closes, and again after SIGTERM. */
const EXIT_GRACE_MS = 1000;
const MAX_STDERR_LENGTH = 2000;

/**
 * The SDK's own stdio transport ends only its direct child, which for `npx` is not the server, and mixes in the
 * variables of whichever process hosts the engine. This one keeps the SDK's framing and owns the process group.
 */
export function stdioLink(server: Command, fail: (cause: string) => void): Link {
  // On Windows `npx` is a batch file, which Node's own spawn refuses.
  const child = startProgram(server, crossSpawn as typeof spawn);
  const exited = once(child, 'exit').catch(() => undefined);
  const closed = once(child, 'close').catch(() => undefined);
  const lines = new ReadBuffer();
  let stderr = '';

  const transport: Transport = {
    start: () => Promise.resolve(),
    send: (message) => Promise.resolve(void child.stdin.write(serializeMessage(message))),
    close: () => Promise.resolve(),
  };
  child.on('error', (error) =>
    fail(hasCode(error, 'ENOENT') ? `"${server.command}" was not found. Install it, or give its path.` : error.message),
  );
  child.on('exit', (code, signal) => {
    // The reply may still be in the pipe, and a child of the server may keep that pipe open for good.
    void waitBriefly(closed).then(() => fail(`the server ended (${signal ?? `exit code ${code ?? 0}`}).`));
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = tail(stderr + text, MAX_STDERR_LENGTH)));
  child.stdout.on('data', (chunk: Buffer) => {
    try {
      lines.append(chunk);
    } catch {
      return fail('the reply is larger than 10 MB.');
    }
    deliver(lines, transport);
  });

  return {
    transport,
    explain: (error) => `${messageOf(error)}\n${plainText(stderr)}`.trim(),
    async close() {
      child.stdin.end();
      await waitBriefly(exited);
      signalTree(child, 'SIGTERM');
      await waitBriefly(closed);
      signalTree(child, 'SIGKILL');
      await waitBriefly(exited);
      closePipes(child);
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

async function waitBriefly(event: Promise<unknown>): Promise<void> {
  const timer = new AbortController();
  await Promise.race([event, sleep(EXIT_GRACE_MS, undefined, { signal: timer.signal })]);
  timer.abort();
}
