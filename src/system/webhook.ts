import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { Scope } from '../base/scope';
import type { WebhookRequest } from '../engine/ports/system';

const TIMING = {
  /** Long enough for a slow service, short enough that a dead one does not hold up the next message for long. */
  timeoutMs: 10_000,
  /** The waits between tries. Together they outlast a network that is reconnecting. */
  retryDelaysMs: [2000, 10_000, 45_000],
};

const isTemporary = (status: number): boolean => status >= 500 || status === 408 || status === 429;

export async function postWebhook(
  request: WebhookRequest,
  logger: Logger,
  signal: AbortSignal,
  { timeoutMs, retryDelaysMs } = TIMING,
): Promise<boolean> {
  for (let tries = 0; ; tries++) {
    const failure = await postOnce(request, timeoutMs, signal);
    if (!failure) return true;
    if (signal.aborted) return false;
    const delayMs = failure.isTemporary ? retryDelaysMs[tries] : undefined;
    if (delayMs === undefined) {
      // The rest of a webhook's address is its secret.
      logger.warn(`The webhook at ${new URL(request.url).host} was not delivered: ${failure.cause}.`);
      return false;
    }
    if (!(await sleep(delayMs, true, { signal }).catch(() => false))) return false;
  }
}

async function postOnce({ url, headers, body }: WebhookRequest, timeoutMs: number, signal: AbortSignal) {
  const attempt = new Scope(signal);
  const timer = setTimeout(() => attempt.end(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
  try {
    signal.throwIfAborted();
    const { address, authorization } = withoutLogin(url);
    const response = await fetch(address, {
      method: 'POST',
      headers: { ...headers, ...(authorization && { authorization }) },
      body,
      // A question can quote private code, which should go only where the user said.
      redirect: 'manual',
      signal: attempt.signal,
    });
    await response.body?.cancel();
    return response.ok
      ? undefined
      : { cause: `it answered ${response.status}`, isTemporary: isTemporary(response.status) };
  } catch (error) {
    return { cause: messageOf(error instanceof Error ? (error.cause ?? error) : error), isTemporary: true };
  } finally {
    clearTimeout(timer);
    attempt.end();
  }
}

/** A private ntfy topic takes a name and password, which `fetch` refuses to find in an address. */
function withoutLogin(url: string): { address: URL; authorization?: string } {
  const address = new URL(url);
  if (!address.username && !address.password) return { address };
  const login = decodeURIComponent(`${address.username}:${address.password}`);
  address.username = address.password = '';
  return { address, authorization: `Basic ${Buffer.from(login).toString('base64')}` };
}
