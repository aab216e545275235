import { appendFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from '../base/logger';
import { head, plainText } from '../base/text';

/** The log and the one before it hold weeks of ordinary use. */
const ROTATE_BYTES = 2 << 20;
const MAX_MESSAGE_CHARS = 20_000;

/** The command's log. Several processes can share it, since each line is one append. */
export function fileLogger(home: string): Logger {
  const path = join(home, 'drover.log');
  const at = (level: string) => (message: string) => {
    const line = `${new Date().toISOString()} [${process.pid}] ${level} ${head(plainText(message), MAX_MESSAGE_CHARS)}\n`;
    try {
      const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
      if (size >= ROTATE_BYTES) renameSync(path, join(home, 'drover.1.log'));
      appendFileSync(path, line, { mode: 0o600 });
    } catch {
      // A full disk must not stop the work that is being logged.
    }
  };
  return { info: at('info'), warn: at('warn'), error: at('error') };
}
